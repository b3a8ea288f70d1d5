// A program that has CPython linked in.

int Py_BytesMain(int count, char** words);

__attribute__((noinline)) int run_scripts(int count, char** words) {
  const int status = Py_BytesMain(count, words);
  __asm__ volatile("");
  return status;
}

int main(int count, char** words) { return run_scripts(count, words) != 0; }
