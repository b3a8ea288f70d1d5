set(test_processors 2)  # A JVM and two recorders.
jvmbpf_test(stress_run_test)
add_dependencies(stress_run_test stress)
