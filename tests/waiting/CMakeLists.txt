set(lone_tests "*.EachLongWait*:Waker.APipe*")  # They take a CPU in real time.
jvmbpf_test(waiting_test record)
add_dependencies(waiting_test jvmbpf)
