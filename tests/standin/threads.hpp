// The threads of a CUDA block, as fibers on one thread of the CPU.
//
// Each runs until it has to wait, and a warp runs as far as it can before the next one starts. The order turns round
// from block to block, so a missing barrier gives a wrong result, and the same one every time. A misaligned vector or a
// signed overflow traps, and a barrier that only part of a block reaches fails the launch.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#if !defined(__x86_64__)
#include <ucontext.h>
#endif

#include <utility>

struct uint3 {
    unsigned x, y, z;
};
using dim3 = uint3;
static uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace standin {

constexpr unsigned MOST_THREADS = 1024, MOST_SHARED = 227 << 10, STACK = 256 << 10, MOST_COPIES = 1024;
// As floats these bytes are NaN, which no sum hides.
constexpr unsigned char POISON = 0xff;

enum Status { DONE, BAD_LAUNCH, DEADLOCK, SHARED_OVERRUN };

#if defined(__x86_64__)
// `swapcontext` makes a system call, which would take most of the time.
struct Context {
    void* top;
};

__attribute__((naked, noinline)) static void swap(Context*, Context*) {
    asm("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov (%rsi), %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}

static void prepare(Context* context, char* stack_top, void (*start)()) {
    void** top = (void**)stack_top - 2;
    *top = (void*)start;
    context->top = top - 6;
}
#else
using Context = ucontext_t;

static void swap(Context* from, Context* to) { swapcontext(from, to); }

static void prepare(Context* context, char* stack_top, void (*start)()) {
    getcontext(context);
    context->uc_stack = {stack_top - STACK / 2, 0, STACK / 2};
    makecontext(context, start, 0);
}
#endif

// An asynchronous copy. It happens as late as it may.
struct Copy {
    void* to;
    const void* from;
    unsigned bytes, zeros, group;
};

struct Fiber {
    enum State { READY, AT_BARRIER, IN_WARP, ENDED } state;
    Context context;
    uint3 index;
    unsigned mask, source, ballot;
    unsigned long long offered, received;
    unsigned copies, groups;
};

static Fiber fibers[MOST_THREADS];
static Copy copies[MOST_THREADS][MOST_COPIES];
static Context scheduler;
static unsigned current, count, votes, tally;
static void (*body)(void**);
static void** arguments;
alignas(1024) static unsigned char dynamic_shared[MOST_SHARED + 4096];

// Through a pointer that the compiler cannot see into, so that it keeps no shared memory in registers meanwhile.
static void (*volatile switch_to)(Context*, Context*) = swap;

static void wait(Fiber::State state) {
    fibers[current].state = state;
    switch_to(&fibers[current].context, &scheduler);
}

static void start() {
    body(arguments);
    wait(Fiber::ENDED);
}

// How many threads came with a true `vote`.
static unsigned barrier(bool vote) {
    votes += vote;
    wait(Fiber::AT_BARRIER);
    return tally;
}

// Waits for the lanes of `mask`, and takes what lane `source` offers.
static Fiber& exchange(unsigned mask, unsigned long long offered, unsigned source) {
    Fiber& fiber = fibers[current];
    fiber.mask = mask, fiber.offered = offered, fiber.source = source;
    wait(Fiber::IN_WARP);
    return fiber;
}

// Ends one exchange at which all of its lanes have arrived, if there is one.
static bool release(Fiber* warp, unsigned lanes) {
    for (unsigned first = 0; first < lanes; first++) {
        if (warp[first].state != Fiber::IN_WARP) continue;
        unsigned mask = warp[first].mask, arrived = 0, live = 0, ballot = 0;
        for (unsigned lane = 0; lane < lanes; lane++) {
            live |= unsigned(warp[lane].state != Fiber::ENDED) << lane;
            arrived |= unsigned(warp[lane].state == Fiber::IN_WARP && warp[lane].mask == mask) << lane;
            ballot |= unsigned(warp[lane].offered != 0) << lane;
        }
        if (arrived != (mask & live)) continue;
        for (unsigned lane = 0; lane < lanes; lane++) {
            if (!(arrived >> lane & 1)) continue;
            unsigned source = warp[lane].source;
            warp[lane].received = arrived >> source & 1 ? warp[source].offered : ~0ull;
            warp[lane].ballot = ballot & arrived;
            warp[lane].state = Fiber::READY;
        }
        return true;
    }
    return false;
}

static void run_warp(unsigned first, bool backwards) {
    unsigned lanes = count - first < 32 ? count - first : 32;
    do {
        for (unsigned turn = 0; turn < lanes; turn++) {
            current = first + (backwards ? lanes - 1 - turn : turn);
            if (fibers[current].state != Fiber::READY) continue;
            threadIdx = fibers[current].index;
            switch_to(&scheduler, &fibers[current].context);
        }
    } while (release(fibers + first, lanes));
}

static Status run_block(char* stacks, bool backwards) {
    for (unsigned at = 0; at < count; at++) {
        Fiber& fiber = fibers[at];
        fiber.state = Fiber::READY, fiber.copies = fiber.groups = 0;
        fiber.index = {at % blockDim.x, at / blockDim.x % blockDim.y, at / blockDim.x / blockDim.y};
        // Unequal offsets, or the tops of all stacks would share a few lines of the cache.
        prepare(&fiber.context, stacks + (at + 1ull) * STACK - at % 64 * 192, start);
    }
    for (unsigned warps = (count + 31) / 32;;) {
        votes = 0;
        for (unsigned turn = 0; turn < warps; turn++) run_warp(32 * (backwards ? warps - 1 - turn : turn), backwards);
        tally = votes;
        unsigned waiting = 0;
        for (unsigned at = 0; at < count; at++) {
            if (fibers[at].state == Fiber::IN_WARP) return DEADLOCK;
            if (fibers[at].state == Fiber::AT_BARRIER) fibers[at].state = Fiber::READY, waiting++;
        }
        // CUDA leaves a barrier undefined unless the whole block reaches it.
        if (waiting < count) return waiting ? DEADLOCK : DONE;
    }
}

// Launches of one library must not overlap.
static Status launch(void (*kernel)(void**), const unsigned* grid, const unsigned* block, unsigned shared, void** given) {
    unsigned long long threads = 1ull * block[0] * block[1] * block[2];
    bool fits = threads && threads <= MOST_THREADS && block[2] <= 64 && shared <= MOST_SHARED && grid[0] && grid[1] &&
                grid[2] && grid[0] < 1u << 31 && grid[1] < 1u << 16 && grid[2] < 1u << 16;
    if (!fits) return BAD_LAUNCH;
    static struct Stacks {
        size_t bytes = 1ull * MOST_THREADS * STACK;
        void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        ~Stacks() { munmap(start, bytes); }
    } stacks;
    if (stacks.start == MAP_FAILED) perror("the stand-in's stacks"), abort();
    body = kernel, arguments = given, count = threads;
    gridDim = {grid[0], grid[1], grid[2]}, blockDim = {block[0], block[1], block[2]};

    static unsigned launches;
    bool backwards = launches++ % 2;
    for (unsigned long long blocks = 1ull * grid[0] * grid[1] * grid[2], turn = 0; turn < blocks; turn++) {
        unsigned long long at = backwards ? blocks - 1 - turn : turn;
        blockIdx = {unsigned(at % grid[0]), unsigned(at / grid[0] % grid[1]), unsigned(at / grid[0] / grid[1])};
        memset(dynamic_shared, POISON, shared + 4096);
        if (Status status = run_block((char*)stacks.start, backwards ^ turn % 2)) return status;
        unsigned char* beyond = dynamic_shared + shared;
        if (*beyond != POISON || memcmp(beyond, beyond + 1, 4095)) return SHARED_OVERRUN;
    }
    return DONE;
}

template <class T>
static T argument(const void* place) {
    T value;
    memcpy((void*)&value, place, sizeof value);
    return value;
}

template <class... Given, size_t... AT>
static void call(void (*kernel)(Given...), void** given, std::index_sequence<AT...>) {
    kernel(argument<Given>(given[AT])...);
}

// Calls a kernel with arguments as `cuLaunchKernel` takes them.
template <class... Given>
static void call(void (*kernel)(Given...), void** given) {
    call(kernel, given, std::index_sequence_for<Given...>());
}

}  // namespace standin

#define STANDIN_EXPORT(name)                                                                                      \
    extern "C" __attribute__((visibility("default"))) int standin_launch_##name(                                  \
        const unsigned* grid_, const unsigned* block_, unsigned shared_, void** arguments_) {                     \
        return standin::launch([](void** all_) { standin::call(name, all_); }, grid_, block_, shared_, arguments_); \
    }
