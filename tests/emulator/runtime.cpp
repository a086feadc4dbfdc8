// Gives each CUDA thread a fibre, and checks every access that a kernel makes to memory.
// The kernel is compiled with -fsanitize=thread, but these hooks stand in for that library.
#include "runtime.h"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

extern "C" char __ehdr_start, _edata;

namespace emulator {

Index threadIdx{1}, blockIdx{1};  // Not zero, so that they lie with the constants.

constexpr int WARP = 32, MOST_THREADS = 1024, STACK = (1 << 16) + 320;  // Out of step in the cache.

// Memory that a launch may use; the Python side mirrors this.
struct Region {
    char* begin;
    long long size, granule, writable, shared;
};

// Who last touched a granule in one way, and since which barriers.
struct Visit {
    unsigned block, block_epoch, warp_epoch;  // `block` counts from 1; 0 is never.
    short thread;
    bool several_threads, several_warps;
};
struct Shadow {
    Visit by[3];
};

enum State { READY, AT_WARP, AT_BLOCK, DONE };
struct Fibre {
    void* resume[5];
    State state;
    int line, exchanges;
    bool orders_memory;
};

static char* stacks;
static Fibre fibres[MOST_THREADS];
static void* scheduler[5];
static void (*kernel)(void**);
static void** arguments;
static std::vector<Region> regions;
static std::vector<Shadow*> shadows;
static unsigned block_epoch, warp_epochs[MOST_THREADS / WARP];
static bool checking;
static char failure[256];

// swapcontext makes a system call each time. `noipa` keeps the optimiser from seeing through these.
__attribute__((noipa)) static void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) static void enter(ucontext_t* context) { setcontext(context); }

__attribute__((noipa)) static void switch_fibre(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void suspend(State state, int line) {
    Fibre& fibre = fibres[threadIdx.x];
    fibre.state = state;
    fibre.line = line;
    switch_fibre(fibre.resume, scheduler);
}

static void record(const char* reason) {
    snprintf(failure, sizeof failure, "%s (block %u, thread %u)", reason, blockIdx.x, threadIdx.x);
}

void fail(const char* reason) {
    record(reason);
    jump(scheduler);
    __builtin_unreachable();
}

void wait_for_block(int line) { suspend(AT_BLOCK, line); }

void wait_for_warp(int line, bool orders_memory) {
    fibres[threadIdx.x].orders_memory = orders_memory;
    suspend(AT_WARP, line);
}

double exchange(double value, int gap) {
    static double offered[2][MOST_THREADS];  // In turn, since a partner may be one exchange ahead.
    const int turn = fibres[threadIdx.x].exchanges++ & 1;
    offered[turn][threadIdx.x] = value;
    wait_for_warp(-1, false);
    return offered[turn][threadIdx.x ^ gap];
}

static bool unordered(const Visit& visit, bool shared) {
    if (visit.block != blockIdx.x + 1) return visit.block && !shared;
    if (visit.block_epoch != block_epoch) return false;
    const int warp = threadIdx.x / WARP;
    if (visit.several_warps || visit.thread / WARP != warp) return true;
    return visit.warp_epoch == warp_epochs[warp] &&
           (visit.several_threads || visit.thread != (short)threadIdx.x);
}

static void visit(Shadow& shadow, Access access, bool shared) {
    const unsigned block = blockIdx.x + 1;
    for (Access earlier : {READ, WRITE, ATOMIC})
        if ((earlier != access || access == WRITE) && unordered(shadow.by[earlier], shared))
            fail("a data race");
    if (shared && access != WRITE && shadow.by[WRITE].block != block)
        fail("a read of shared memory that was never written");
    Visit& last = shadow.by[access];
    const int warp = threadIdx.x / WARP;
    const bool since_barrier = last.block == block && last.block_epoch == block_epoch;
    const bool warps = since_barrier && (last.several_warps || last.thread / WARP != warp);
    last = {block, block_epoch, warp_epochs[warp], (short)threadIdx.x,
            since_barrier && unordered(last, shared), warps};
}

void touch(const void* address, size_t size, Access access) {
    const char* at = (const char*)address;
    if (!checking || (size_t)(at - stacks) < (size_t)MOST_THREADS * STACK) return;
    if (access == READ && at >= &__ehdr_start && at < &_edata) return;
    for (size_t n = 0; n < regions.size(); ++n) {
        const Region& region = regions[n];
        if (at < region.begin || at + size > region.begin + region.size) continue;
        if (!region.writable) {
            if (access != READ) fail("a write to an array that is const");
            return;
        }
        const size_t offset = at - region.begin;
        for (size_t granule = offset / region.granule; granule * region.granule < offset + size; ++granule)
            visit(shadows[n][granule], access, region.shared);
        return;
    }
    fail(access == READ ? "a read out of bounds" : "a write out of bounds");
}

static void fibre_main() {
    for (;;) {
        suspend(DONE, 0);
        kernel(arguments);
    }
}

__attribute__((noipa)) static void start_fibre(int thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + (size_t)thread * STACK, 0, STACK};
    makecontext(&context, fibre_main, 0);
    threadIdx.x = thread;
    fibres[thread].exchanges = 0;
    if (!__builtin_setjmp(scheduler)) enter(&context);
}

// Lets these fibres go on, if they all wait at one barrier.
static bool release(int first, int count, State state) {
    for (int thread = first; thread < first + count; ++thread)
        if (fibres[thread].state != state || fibres[thread].line != fibres[first].line) return false;
    for (int thread = first; thread < first + count; ++thread) fibres[thread].state = READY;
    return true;
}

static void run_block(int threads, bool backwards) {
    for (int thread = 0; thread < threads; ++thread) fibres[thread].state = READY;
    do {
        ++block_epoch;
        for (int n = 0; n < threads; n += WARP) {
            const int first = backwards ? threads - WARP - n : n;
            do {
                warp_epochs[first / WARP] += fibres[first].orders_memory;
                for (int lane = 0; lane < WARP && !*failure; ++lane) {
                    threadIdx.x = first + (backwards ? WARP - 1 - lane : lane);
                    switch_fibre(scheduler, fibres[threadIdx.x].resume);
                }
                if (*failure) return;
            } while (release(first, WARP, AT_WARP));
        }
    } while (release(0, threads, AT_BLOCK));
    if (!release(0, threads, DONE)) record("a barrier that not all threads reach");
}

}  // namespace emulator

using namespace emulator;

// Returns what went wrong, or "".
extern "C" const char* emulate(void (*call)(void**), void** values, int blocks, int threads,
                               const Region* given, int count, bool backwards) {
    if (!stacks) stacks = (char*)malloc((size_t)MOST_THREADS * STACK);
    kernel = call, arguments = values, *failure = 0;
    checking = !backwards;  // The second order only has to give the same result.
    regions.assign(given, given + count);
    for (const Region& region : regions)
        shadows.push_back((Shadow*)calloc(region.writable * region.size / region.granule + 1, sizeof(Shadow)));
    for (int thread = 0; thread < threads; ++thread) start_fibre(thread);
    for (int n = 0; n < blocks && !*failure; ++n) {
        blockIdx.x = backwards ? blocks - 1 - n : n;
        for (const Region& region : regions)
            if (region.shared) memset(region.begin, 0xff, region.size);
        run_block(threads, backwards);
    }
    checking = false;
    for (Shadow* shadow : shadows) free(shadow);
    shadows.clear();
    return failure;
}

#pragma GCC visibility push(hidden)
#define HOOKS(bytes)                                                                         \
    void __tsan_read##bytes(void* address) { touch(address, bytes, READ); }                  \
    void __tsan_write##bytes(void* address) { touch(address, bytes, WRITE); }
#define FAULT(name, reason) \
    void __ubsan_handle_##name() { fail(reason); }

extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_init() {}
void __tsan_read_range(void* address, size_t size) { touch(address, size, READ); }
void __tsan_write_range(void* address, size_t size) { touch(address, size, WRITE); }
FAULT(add_overflow, "an integer overflow") FAULT(sub_overflow, "an integer overflow")
FAULT(mul_overflow, "an integer overflow") FAULT(negate_overflow, "an integer overflow")
FAULT(divrem_overflow, "an integer division by zero")
FAULT(float_cast_overflow, "a float does not fit an int")
FAULT(out_of_bounds, "an index out of bounds")
}
