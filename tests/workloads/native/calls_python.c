// A library that Python calls, and that calls Python.

void* PyObject_CallNoArgs(void* function);
void Py_DecRef(void* object);

__attribute__((noinline)) void invoke_callback(void* function) {
  for (int i = 0; i < 20; i++) Py_DecRef(PyObject_CallNoArgs(function));
  __asm__ volatile("");
}

int call_python(void* function) {
  invoke_callback(function);
  return 0;
}
