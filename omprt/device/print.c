// Device printf for LLVM 19's OpenMP runtime on AMD GPUs.
//
// That runtime calls into a GPU C library that distributions do not ship. This file stands in for it, and
// hands the format and its packed arguments to the simulator through a trap. PRINT_TRAP comes from the
// command line. The symbols are weak, so a real library or the program's own definitions win.
#ifdef __AMDGCN__
#pragma omp begin declare target device_type(nohost)

__attribute__((weak)) void *stdout;

__attribute__((weak)) int rpc_fprintf(void *stream, const char *format, void *arguments, unsigned long size) {
  int printed;
  __asm__ volatile("s_trap %1"
                   : "={v0}"(printed)
                   : "n"(PRINT_TRAP), "{v[0:1]}"(format), "{v[2:3]}"(arguments), "{v4}"((unsigned)size)
                   : "memory");
  return printed;
}

#pragma omp end declare target
#endif
