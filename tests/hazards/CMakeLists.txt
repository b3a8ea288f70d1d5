set(test_processors 2)  # Another test could take the rests between the recorder's turns.
jvmbpf_test(hazards_test record)
add_dependencies(hazards_test jvmbpf)
