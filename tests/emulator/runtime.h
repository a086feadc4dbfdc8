#pragma once
#include <cstddef>

#pragma GCC visibility push(hidden)
namespace emulator {

struct Index {
    unsigned x;
};
extern Index threadIdx, blockIdx;

enum Access { READ, WRITE, ATOMIC };

void touch(const void* address, size_t size, Access access);
void wait_for_block(int line);
void wait_for_warp(int line, bool orders_memory);
double exchange(double value, int gap);
[[noreturn]] void fail(const char* reason);

}  // namespace emulator
#pragma GCC visibility pop
