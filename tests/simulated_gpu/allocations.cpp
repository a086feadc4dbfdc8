// Device and pinned memory, with the calls of CUDA's runtime that allocate, fill and copy it.
#include <cstring>

#include "device.h"

extern "C" {
uint64_t memory_limit = 16ull << 30;  // Of each device.
}

namespace {

constexpr int PINNED = -1, PAGEABLE = -2;  // Owners that are no device.
constexpr size_t ALIGNMENT = 512;

struct Allocation {
    uint64_t size;
    int owner;
};

auto& allocations = *new std::map<uint64_t, Allocation>;  // CuPy frees memory at exit.
uint64_t allocated[DEVICES];

uint64_t& total_of(int owner) { return owner == PINNED ? counters.pinned_bytes : allocated[owner]; }

std::pair<Span, int> span_and_owner(uint64_t address) {
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin()) return {{}, PAGEABLE};
    const auto& [begin, allocation] = *--found;
    if (address - begin >= allocation.size) return {{}, PAGEABLE};
    return {{begin, allocation.size}, allocation.owner};
}

int owner_of(const void* address) { return span_and_owner(uint64_t(address)).second; }

Status allocate(void** address, size_t size, int owner) {
    std::lock_guard lock(state_lock);
    if (owner != PINNED && allocated[owner] + size > memory_limit) return OUT_OF_MEMORY;
    if (posix_memalign(address, ALIGNMENT, size)) return OUT_OF_MEMORY;
    allocations[uint64_t(*address)] = {size, owner};
    total_of(owner) += size;
    return SUCCESS;
}

}  // namespace

Span allocation_at(uint64_t address, int device) {
    const auto [span, owner] = span_and_owner(address);
    return owner == device || owner == PINNED ? span : Span();
}

Taping taping;
static std::vector<std::vector<char>> tape;
static size_t tape_position;

static Status replay_download(char* to, size_t size) {
    if (tape_position == tape.size() || tape[tape_position].size() != size) return INVALID_VALUE;
    memcpy(to, tape[tape_position++].data(), size);
    return SUCCESS;
}

extern "C" {

void rewind_tape(Taping next) {
    taping = next, tape_position = 0;
    if (next != REPLAYING) tape.clear();
}

Status cudaMalloc(void** address, size_t size) { return allocate(address, size, current_device); }

Status cudaHostAlloc(void** address, size_t size, unsigned) {
    return allocate(address, size, PINNED);
}

Status cudaFree(void* address) {
    if (!address) return SUCCESS;
    std::lock_guard lock(state_lock);
    for (int device = 0; device < DEVICES; ++device) Stream::finish_all(device);
    const Allocation freed = allocations.extract(uint64_t(address)).mapped();
    total_of(freed.owner) -= freed.size;
    free(address);
    return SUCCESS;
}

Status cudaFreeHost(void* address) { return cudaFree(address); }

Status cudaMemGetInfo(size_t* free, size_t* total) {
    std::lock_guard lock(state_lock);
    *total = memory_limit;
    *free = memory_limit - std::min(allocated[current_device], memory_limit);
    return SUCCESS;
}

struct PointerAttributes {
    enum { UNREGISTERED, HOST, DEVICE } type;
    int device;
    const void *on_device, *on_host;
};

Status cudaPointerGetAttributes(PointerAttributes* found, const void* address) {
    std::lock_guard lock(state_lock);
    const int owner = owner_of(address);
    const auto type = owner == PAGEABLE ? found->UNREGISTERED
                      : owner == PINNED ? found->HOST
                                        : found->DEVICE;
    *found = {type, std::max(owner, 0), address, address};
    return SUCCESS;
}

Status cudaMemcpyAsync(char* to, const char* from, size_t size, int, void* handle) {
    std::lock_guard lock(state_lock);
    Stream& stream = Stream::of(handle);
    const int target = owner_of(to), source = owner_of(from);
    if (source < 0) ++counters.uploads, counters.upload_bytes += size;
    if (target < 0) ++counters.downloads, counters.download_bytes += size;
    if (taping == REPLAYING) return target < 0 ? replay_download(to, size) : SUCCESS;
    if (taping == RECORDING && target < 0)
        stream.enqueue([=] { tape.emplace_back(from, from + size); });
    // The driver has done with pageable memory when it returns; pinned memory it reads in its turn.
    if (source == PAGEABLE) {
        stream.enqueue([to, staged = std::vector(from, from + size)] {
            memcpy(to, staged.data(), staged.size());
        });
        return SUCCESS;
    }
    const Stream::Mark copied = stream.enqueue([=] { memmove(to, from, size); });
    if (target != PAGEABLE) return SUCCESS;
    copied.reach();
    return after_wait();
}

Status cudaMemcpyPeerAsync(char* to, int, const char* from, int, size_t size, void* stream) {
    return cudaMemcpyAsync(to, from, size, 0, stream);
}

Status cudaMemsetAsync(void* to, int byte, size_t size, void* stream) {
    std::lock_guard lock(state_lock);
    if (taping != REPLAYING) Stream::of(stream).enqueue([=] { memset(to, byte, size); });
    return SUCCESS;
}
}
