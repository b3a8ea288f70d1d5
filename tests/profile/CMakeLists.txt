jvmbpf_test(profile_test formats rapidcheck)
