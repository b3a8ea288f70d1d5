jvmbpf_test(profile_test profile rapidcheck)
