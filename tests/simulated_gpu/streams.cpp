// Streams and events, with the calls of CUDA's runtime that concern them.
#include <utility>

#include "device.h"

Counters counters;

static std::vector<Stream*>& all_streams = *new std::vector<Stream*>;  // CuPy frees memory at exit.
static thread_local std::string reported_fault;

Stream& Stream::create(int device, bool blocking) {
    return *all_streams.emplace_back(new Stream(device, blocking));
}

Stream& Stream::default_of(int device) {
    static Stream* defaults[DEVICES];
    return *(defaults[device] = defaults[device] ?: &create(device, true));
}

Stream& Stream::of(void* handle) {
    constexpr uintptr_t PER_THREAD = 2;  // 0 and 1 name the default stream.
    thread_local Stream* own[DEVICES];
    if (uintptr_t(handle) < PER_THREAD) return default_of(current_device);
    if (uintptr_t(handle) > PER_THREAD) return *(Stream*)handle;
    return *(own[current_device] = own[current_device] ?: &create(current_device, true));
}

void Stream::Mark::reach() const {
    while (!reached()) {
        stream->pending.front()();
        stream->pending.pop_front();
        ++stream->finished;
    }
}

void Stream::finish_all(int device) {
    for (Stream* stream : all_streams)
        if (stream->device == device) stream->end().reach();
}

Stream::Mark Stream::enqueue(std::function<void()> work) {
    const Stream* const legacy = &default_of(device);
    for (Stream* other : all_streams) {
        const bool in_turn = blocking && other->blocking && (this == legacy) != (other == legacy);
        if (in_turn && other->device == device && !other->pending.empty())
            pending.push_back([earlier = other->end()] { earlier.reach(); });
    }
    pending.push_back(std::move(work));
    return end();
}

Status after_wait() {
    if (unreported_fault.empty()) return SUCCESS;
    reported_fault = std::exchange(unreported_fault, "");
    return LAUNCH_FAILURE;
}

static Status wait_for(Stream::Mark mark) {
    ++counters.waits;
    mark.reach();
    return after_wait();
}

extern "C" {

const char* cudaGetErrorName(Status status) {
    switch (status) {
        case INVALID_VALUE:
            return "cudaErrorInvalidValue";
        case OUT_OF_MEMORY:
            return "cudaErrorMemoryAllocation";
        case INVALID_DEVICE:
            return "cudaErrorInvalidDevice";
        case INVALID_HANDLE:
            return "cudaErrorInvalidResourceHandle";
        case NOT_FOUND:
            return "cudaErrorSymbolNotFound";
        case NOT_READY:
            return "cudaErrorNotReady";
        case LAUNCH_FAILURE:
            return "cudaErrorLaunchFailure";
        default:
            return "cudaErrorNotSupported";
    }
}

const char* cudaGetErrorString(Status status) {
    return status == LAUNCH_FAILURE ? reported_fault.c_str() : "on the simulated GPU";
}

Status cudaStreamCreateWithFlags(Stream** stream, unsigned non_blocking) {
    std::lock_guard lock(state_lock);
    *stream = &Stream::create(current_device, !non_blocking);
    return SUCCESS;
}

Status cudaStreamCreateWithPriority(Stream** stream, unsigned non_blocking, int) {
    return cudaStreamCreateWithFlags(stream, non_blocking);
}

Status cudaStreamCreate(Stream** stream) { return cudaStreamCreateWithFlags(stream, 0); }

Status cudaStreamDestroy(void*) { return SUCCESS; }  // Its work is still to run.

Status cudaStreamGetFlags(void* stream, unsigned* non_blocking) {
    std::lock_guard lock(state_lock);
    *non_blocking = !Stream::of(stream).blocking;
    return SUCCESS;
}

Status cudaStreamIsCapturing(void*, int* capturing) {
    *capturing = 0;
    return SUCCESS;
}

Status cudaStreamSynchronize(void* stream) {
    std::lock_guard lock(state_lock);
    return wait_for(Stream::of(stream).enqueue());
}

Status cudaDeviceSynchronize() {
    std::lock_guard lock(state_lock);
    Stream::finish_all(current_device);
    return wait_for({});
}

Status cudaEventCreateWithFlags(Stream::Mark** event, unsigned) {
    *event = new Stream::Mark;
    return SUCCESS;
}

Status cudaEventDestroy(Stream::Mark* event) {
    delete event;
    return SUCCESS;
}

Status cudaEventRecord(Stream::Mark* event, void* stream) {
    std::lock_guard lock(state_lock);
    *event = Stream::of(stream).enqueue();
    return SUCCESS;
}

Status cudaEventQuery(Stream::Mark* event) {
    std::lock_guard lock(state_lock);
    return event->reached() ? SUCCESS : NOT_READY;
}

Status cudaEventSynchronize(Stream::Mark* event) {
    std::lock_guard lock(state_lock);
    return wait_for(*event);
}

Status cudaStreamWaitEvent(void* stream, Stream::Mark* event, unsigned) {
    std::lock_guard lock(state_lock);
    Stream::of(stream).enqueue([mark = *event] { mark.reach(); });
    return SUCCESS;
}
}
