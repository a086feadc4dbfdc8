// The state of the simulated devices: their memory, their streams, and what is counted.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "kernel.h"

constexpr int DEVICES = 2;

// Every call of the API that touches this state holds the lock.
inline std::recursive_mutex state_lock;
inline thread_local int current_device;

// costs.py mirrors this.
struct Counters {
    uint64_t launches, uploads, upload_bytes, downloads, download_bytes, waits, pinned_bytes;
};
extern "C" Counters counters;

// To time the host's work alone, a job's downloads are recorded once. In a replay the device then
// does nothing, and each download gets what it got before.
enum Taping : int { NO_TAPE, RECORDING, REPLAYING };
extern "C" Taping taping;

// Work runs as late as it may: only when the host, or another stream's work, waits for it. So
// whoever forgets to wait finds the memory as it was before.
class Stream {
  public:
    // A place in a stream: all that was queued on it when the mark was made.
    struct Mark {
        Stream* stream = nullptr;
        uint64_t queued = 0;

        bool reached() const { return !stream || stream->finished >= queued; }
        void reach() const;
    };

    const int device;
    const bool blocking;  // Whether it takes turns with its device's default stream.

    static Stream& create(int device, bool blocking);
    static Stream& of(void* handle);
    static void finish_all(int device);

    Mark enqueue(std::function<void()> work = [] {});

  private:
    Stream(int device, bool blocking) : device(device), blocking(blocking) {}
    static Stream& default_of(int device);
    Mark end() { return {this, finished + pending.size()}; }

    std::deque<std::function<void()>> pending;
    uint64_t finished = 0;
};

// The first fault since the host last waited. The wait reports it.
inline std::string unreported_fault;

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    LAUNCH_FAILURE = 719,
    NOT_SUPPORTED = 801,
};

// What a call that has waited for the device returns.
Status after_wait();
