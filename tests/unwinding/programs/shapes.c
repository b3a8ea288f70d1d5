// Spends its time in frames of many shapes, while one more thread sleeps. The tests build it in
// many ways. With an argument, it first makes that many executable mappings.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static char text[4096];
static volatile unsigned sink;

FRAME void spin(void) {
  for (int i = 0; i < 3000; i++) sink += i;
}

FRAME void in_libc(void) {
  for (int i = 0; i < 20; i++)
    sink += strspn(text, "abc") + snprintf(text + 3000, 99, "%g", 1.0 / (i + 1));
}

static int compare(const void* a, const void* b) {
  for (int i = 0; i < 50; i++) sink += i;
  return *(const int*)a - *(const int*)b;
}

FRAME void called_back(void) {
  int numbers[32];
  for (int i = 0; i < 32; i++) numbers[i] = i * 7 % 32;
  qsort(numbers, 32, sizeof(int), compare);
}

FRAME void switched(unsigned choice) {
  volatile char room[40];
  switch (choice % 6) {
    case 0:
      spin();
      room[0] = 1;
      break;
    case 1:
      room[1] = 2;
      spin();
      room[9] = 1;
      break;
    case 2:
      room[2] = 3;
      spin();
      spin();
      room[7] = 1;
      break;
    case 3:
      for (int i = 0; i < 3000; i++) room[i % 40] = 4;
      break;
    case 4:
      room[4] = room[5];
      spin();
      room[3] = 1;
      break;
    default:
      if (text[0] == 0) abort();
  }
}

FRAME void grown(unsigned size) {
  volatile char* room = alloca(size % 512 + 1);
  spin();
  room[0] = 1;
}

FRAME void aligned(void) {
  _Alignas(64) volatile char room[64];
  spin();
  room[0] = 1;
}

FRAME void large(void) {
  volatile char room[20000];
  for (int i = 0; i < 20000; i += 1000) room[i] = 1;
  spin();
  sink += room[0];
}

FRAME void timed(void) {
  struct timespec time;
  for (int i = 0; i < 100; i++) clock_gettime(CLOCK_MONOTONIC, &time);
}

static void on_signal(int number) {
  spin();
  sink += number;
}

static void on_signal_with_details(int number, siginfo_t* details, void* context) {
  spin();
  sink += number + (details != context);
}

FRAME void signalled(unsigned turn) {
  raise(turn % 2 ? SIGUSR1 : SIGUSR2);
  sink++;
}

FRAME void work(void) {
  for (unsigned turn = 0;; turn++) {
    in_libc();
    called_back();
    switched(turn);
    grown(turn);
    aligned();
    large();
    timed();
    signalled(turn);
  }
}

FRAME void sleep_for_good(void) {
  while (sleep(1000) == 0) sink++;
}

static void* sleeper(void* unused) {
  sleep_for_good();
  return unused;
}

static void* worker(void* unused) {
  work();
  return unused;
}

int main(int argc, char** argv) {
  for (int i = 0; argc > 1 && i < 2 * atoi(argv[1]); i++) {
    mmap(0, 4096, i % 2 ? PROT_READ : PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  memset(text, 'a', 1000);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, 0);
  sigaction(SIGUSR2,
            &(struct sigaction){.sa_sigaction = on_signal_with_details, .sa_flags = SA_SIGINFO}, 0);
  pthread_t thread;
  pthread_create(&thread, 0, sleeper, 0);
  pthread_create(&thread, 0, worker, 0);
  puts("ready");
  fflush(stdout);
  work();
}
