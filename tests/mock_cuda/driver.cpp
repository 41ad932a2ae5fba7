// A CUDA driver whose GPUs are the CPU. It takes real cubins and PTX, and runs their source through `tests/standin`.
//
// It is as strict as the driver's documentation allows: work waits until the host does, a fault ends the process's
// use of CUDA, and handles belong to contexts. Its clock is made up, so that a test knows the winner.
//
// MOCK_GPUS       such as `90/Mock_H100/227,75/Mock_T4/64`: the capability, name and KiB of shared memory of each
// MOCK_CROWDED    makes it say that hardly any memory is free
// MOCK_FULL       makes it refuse memory, as if other programs had just taken all
// MOCK_OLD        makes it refuse PTX, as a driver that is older than NVRTC does
// MOCK_STARTS     names a file that gets a byte whenever a process starts it
// MOCK_TRACE      makes it print each load, each launch and each wait for launches

#include <dlfcn.h>
#include <elf.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "common.hpp"

using std::string;
using Address = unsigned long long;

enum Status {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209, UNSUPPORTED_PTX_VERSION = 222, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600,
    ILLEGAL_ADDRESS = 700, LAUNCH_OUT_OF_RESOURCES = 701,
};

constexpr size_t L2 = 1 << 20, GUARD = 1 << 16, DEFAULT_SHARED = 48 << 10;
// In milliseconds. A launch takes longer on a flushed L2, and a time that includes a flush or a copy is absurd.
constexpr double PER_BLOCK = 0.01, COLD_FACTOR = 3, PER_TRANSFER = 1000;

// It is its own context.
struct Device {
    int capability;
    string name;
    unsigned shared;
};
struct Stream {
    Device* context;
};
struct Event {
    bool is_timed;
    double time;
};
struct Module {
    Device* context;
    string stem, facts;
};
struct Function {
    Device* context;
    string name;
    unsigned registers, most_threads, static_shared, most_dynamic_shared;
    int (*launch)(const unsigned*, const unsigned*, unsigned, void**);
    std::vector<size_t> parameter_sizes;
};

static std::vector<Device> devices;
static thread_local Device* current;
static std::deque<std::function<void()>> pending;
static std::map<Address, size_t> allocations;
static double now;
static bool is_cold, has_launched;
static int fault;

#define REQUIRE(condition, status) \
    if (!(condition)) return status
#define IN_CONTEXT        \
    REQUIRE(!fault, fault); \
    REQUIRE(current, INVALID_CONTEXT)
#define ON_STREAM \
    IN_CONTEXT;   \
    REQUIRE(size_t(stream) <= 2 || stream->context == current, INVALID_HANDLE)

static void trace(const string& line) {
    if (getenv("MOCK_TRACE")) puts(line.c_str()), fflush(stdout);
}

static int enqueue(std::function<void()> work) { return pending.push_back(work), SUCCESS; }

static int drain() {
    if (has_launched) trace("wait"), has_launched = false;
    for (; !pending.empty() && !fault; pending.pop_front()) pending.front()();
    return fault;
}

static bool is_allocated(Address start, size_t bytes) {
    auto after = allocations.upper_bound(start);
    return after != allocations.begin() && (--after, start + bytes <= after->first + after->second);
}

EXPORT int cuInit(unsigned flags) {
    if (const char* file = getenv("MOCK_STARTS")) std::ofstream(file, std::ios::app) << '.';
    std::istringstream list(devices.empty() ? variable("MOCK_GPUS") : "");
    for (string capability, name, shared; getline(list, capability, '/') && getline(list, name, '/') && getline(list, shared, ',');)
        devices.push_back({stoi(capability), name, unsigned(stoi(shared)) << 10});
    return flags ? INVALID_VALUE : devices.empty() ? NO_DEVICE : SUCCESS;
}

// NVRTC asks for the driver's cache of compiled code.
EXPORT int cuGetExportTable(void**, const void*) { return INVALID_VALUE; }

EXPORT int cuGetErrorName(int status, const char** name) {
    return *name = status == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_OTHER", SUCCESS;
}
EXPORT int cuGetErrorString(int, const char** text) { return *text = "the mock refuses", SUCCESS; }
EXPORT int cuDeviceGetCount(int* count) { return (*count = devices.size()) ? SUCCESS : NOT_INITIALIZED; }
EXPORT int cuDeviceGet(int* device, int index) { return size_t(*device = index) < devices.size() ? SUCCESS : INVALID_VALUE; }
EXPORT int cuDeviceGetName(char* name, int size, int id) { return snprintf(name, size, "%s", devices.at(id).name.c_str()), SUCCESS; }
EXPORT int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = 1 << 30, SUCCESS; }

EXPORT int cuDeviceGetAttribute(int* value, int attribute, int id) {
    int capability = devices.at(id).capability, shared = devices[id].shared;
    std::map<int, int> values = {
        {1, 1024}, {2, 1024}, {3, 1024}, {4, 64}, {5, INT32_MAX}, {6, 65535}, {7, 65535}, {8, DEFAULT_SHARED}, {12, 65536},
        {16, 4}, {38, L2}, {39, 2048}, {75, capability / 10}, {76, capability % 10}, {81, shared + 1024}, {97, shared},
        {115, capability >= 80},
    };
    return values.count(attribute) ? *value = values[attribute], SUCCESS : INVALID_VALUE;
}

EXPORT int cuDevicePrimaryCtxRetain(Device** context, int id) { return *context = &devices.at(id), SUCCESS; }
EXPORT int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
EXPORT int cuCtxGetCurrent(Device** context) { return *context = current, SUCCESS; }
EXPORT int cuCtxSetCurrent(Device* context) { return current = context, SUCCESS; }
EXPORT int cuMemGetInfo_v2(size_t* free, size_t* total) { IN_CONTEXT; return *free = getenv("MOCK_CROWDED") ? 99 : 1 << 29, *total = 1 << 30, SUCCESS; }
EXPORT int cuCtxSynchronize() { IN_CONTEXT; return drain(); }

EXPORT int cuStreamCreate(Stream** stream, unsigned) { IN_CONTEXT; return *stream = new Stream{current}, SUCCESS; }
EXPORT int cuStreamDestroy_v2(Stream*) { return SUCCESS; }
EXPORT int cuStreamSynchronize(Stream* stream) { ON_STREAM; return drain(); }
// All streams share one queue.
EXPORT int cuStreamWaitEvent(Stream* stream, Event*, unsigned) { ON_STREAM; return SUCCESS; }

EXPORT int cuEventCreate(Event** event, unsigned flags) { IN_CONTEXT; return *event = new Event{!(flags & 2), -1}, SUCCESS; }
EXPORT int cuEventDestroy_v2(Event*) { return SUCCESS; }
EXPORT int cuEventRecord(Event* event, Stream* stream) {
    ON_STREAM;
    event->time = -1;
    return enqueue([=] { event->time = now; });
}
EXPORT int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    REQUIRE(start->is_timed && end->is_timed, INVALID_HANDLE);
    REQUIRE(start->time >= 0 && end->time >= 0, NOT_READY);
    return *milliseconds = end->time - start->time, SUCCESS;
}

// Between two regions that fault, and full of NaN.
EXPORT int cuMemAlloc_v2(Address* address, size_t bytes) {
    IN_CONTEXT;
    REQUIRE(bytes, INVALID_VALUE);
    REQUIRE(!getenv("MOCK_FULL"), OUT_OF_MEMORY);
    size_t room = (bytes + GUARD - 1) / GUARD * GUARD;
    char* start = (char*)mmap(nullptr, room + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mprotect(start, room, PROT_READ | PROT_WRITE);
    memset(start, 0xff, room);
    *address = Address(start + room - bytes) / 256 * 256;
    return allocations[*address] = bytes, SUCCESS;
}

static void release(Address address) {
    munmap((void*)(address / 4096 * 4096), allocations[address]);
    allocations.erase(address);
}

EXPORT int cuMemFree_v2(Address address) {
    IN_CONTEXT;
    REQUIRE(allocations.count(address), INVALID_VALUE);
    return release(address), SUCCESS;
}
EXPORT int cuMemAllocAsync(Address* address, size_t bytes, Stream* stream) {
    ON_STREAM;
    return cuMemAlloc_v2(address, bytes ? bytes : 1);
}
EXPORT int cuMemFreeAsync(Address address, Stream* stream) {
    ON_STREAM;
    REQUIRE(allocations.count(address), INVALID_VALUE);
    return enqueue([=] { release(address); });
}
EXPORT int cuMemPoolCreate(Device** pool, const int* properties) {
    REQUIRE(properties[0] == 1 && properties[2] == 1 && devices.at(properties[3]).capability >= 80, INVALID_VALUE);
    return *pool = &devices[properties[3]], SUCCESS;
}
EXPORT int cuMemPoolSetAttribute(Device*, int attribute, void*) { return attribute == 4 ? SUCCESS : INVALID_VALUE; }
EXPORT int cuMemAllocFromPoolAsync(Address* address, size_t bytes, Device* pool, Stream* stream) {
    return pool == current ? cuMemAllocAsync(address, bytes, stream) : INVALID_VALUE;
}

EXPORT int cuMemsetD8Async(Address to, unsigned char byte, size_t bytes, Stream* stream) {
    ON_STREAM;
    REQUIRE(is_allocated(to, bytes), INVALID_VALUE);
    return enqueue([=] {
        memset((void*)to, byte, bytes);
        if (bytes >= L2) is_cold = true, now += PER_TRANSFER;
    });
}
EXPORT int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, Stream* stream) {
    ON_STREAM;
    REQUIRE(is_allocated(to, bytes) && is_allocated(from, bytes), INVALID_VALUE);
    return enqueue([=] { memcpy((void*)to, (void*)from, bytes), now += PER_TRANSFER; });
}
// The host's memory is pageable, so it is read at once, and written before the call returns.
EXPORT int cuMemcpyHtoDAsync_v2(Address to, const char* from, size_t bytes, Stream* stream) {
    ON_STREAM;
    REQUIRE(is_allocated(to, bytes), INVALID_VALUE);
    return enqueue([=, staged = string(from, bytes)] { memcpy((void*)to, staged.data(), bytes), now += PER_TRANSFER; });
}
EXPORT int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream* stream) {
    ON_STREAM;
    REQUIRE(is_allocated(from, bytes), INVALID_VALUE);
    REQUIRE(!drain(), fault);
    return memcpy(to, (void*)from, bytes), SUCCESS;
}

EXPORT int cuModuleLoadData(Module** module, const char* image) {
    IN_CONTEXT;
    auto* elf = (const Elf64_Ehdr*)image;
    bool is_cubin = !strncmp(image, ELFMAG, SELFMAG);
    REQUIRE(!is_cubin || size_t(image) % 8 == 0, INVALID_IMAGE);
    size_t size = !is_cubin ? strlen(image)
                            : std::max(elf->e_shoff + elf->e_shnum * elf->e_shentsize, elf->e_phoff + elf->e_phnum * elf->e_phentsize);
    string stem = stem_of(string(image, size)), facts = read_file(stem + ".facts");
    REQUIRE(!facts.empty(), INVALID_IMAGE);
    int capability = stoi(facts.substr(facts.find('_') + 1));
    REQUIRE(capability <= current->capability && (!is_cubin || capability / 10 == current->capability / 10), NO_BINARY_FOR_GPU);
    REQUIRE(is_cubin || !getenv("MOCK_OLD"), UNSUPPORTED_PTX_VERSION);
    trace("load " + facts.substr(0, facts.find('\n')));
    return *module = new Module{current, stem, facts}, SUCCESS;
}

// The text from `start` up to `end`, or nothing.
static string between(const string& text, const string& start, const string& end) {
    size_t at = text.find(start);
    return at == string::npos ? "" : text.substr(at + start.size(), text.find(end, at + start.size()) - at - start.size());
}

static void* compiled(const Module& module, const string& name) {
    string library = module.stem + "-" + name + ".so", draft = draft_of(library);
    if (access(library.c_str(), F_OK)) {
        std::ofstream(draft + ".cu") << read_file(module.stem + ".cu")
            << "template <class... Mock> size_t mock_size(void (*)(Mock...), size_t mock_at) {\n"
            << "    size_t mock_all[] = {sizeof(Mock)..., 0};\n    return mock_all[mock_at];\n}\n"
            << "extern \"C\" __attribute__((visibility(\"default\"))) size_t mock_parameter(size_t mock_at) {\n"
            << "    return mock_size(" << name << ", mock_at);\n}\n";
        if (system(("'" STANDIN "' '" + draft + ".cu' '" + draft + "' " + name).c_str())) abort();
        remove((draft + ".cu").c_str());
        rename(draft.c_str(), library.c_str());
    }
    return dlopen(library.c_str(), RTLD_NOW);
}

EXPORT int cuModuleGetFunction(Function** found, Module* module, const char* mangled) {
    IN_CONTEXT;
    string symbol = mangled, entry = between(module->facts, ".entry " + symbol + "(", "{");
    REQUIRE(!entry.empty(), NOT_FOUND);
    size_t digits = 0, length = symbol.rfind("_Z", 0) == 0 ? stoi(symbol.substr(2), &digits) : 0;
    string name = length ? symbol.substr(2 + digits, length) : symbol;
    string usage = between(module->facts.substr(module->facts.find("function '" + symbol + "'") + 1), "Used ", "\n");
    string smem = usage.substr(0, usage.find(" bytes smem"));
    unsigned registers = usage.empty() ? 32 : stoi(usage), shared = smem == usage ? 0 : stoi(smem.substr(smem.rfind(' ')));
    unsigned most_threads = std::min(1024u, 65536 / ((registers + 7) / 8 * 8) / 32 * 32);
    string bound = between(entry, ".maxntid ", "\n");
    if (!bound.empty()) most_threads = std::min<unsigned>(most_threads, stoi(bound));

    void* library = compiled(*module, name);
    auto launch = (decltype(Function::launch))dlsym(library, ("standin_launch_" + name).c_str());
    auto* function = new Function{module->context, name, registers, most_threads, shared, unsigned(DEFAULT_SHARED) - shared, launch, {}};
    auto size = (size_t(*)(size_t))dlsym(library, "mock_parameter");
    for (size_t at = 0; size(at); at++) function->parameter_sizes.push_back(size(at));
    return *found = function, SUCCESS;
}

EXPORT int cuFuncGetAttribute(unsigned* value, int attribute, Function* function) {
    std::map<int, unsigned> values = {{0, function->most_threads}, {1, function->static_shared}, {4, function->registers}};
    return values.count(attribute) ? *value = values[attribute], SUCCESS : INVALID_VALUE;
}
EXPORT int cuFuncSetAttribute(Function* function, int attribute, int value) {
    REQUIRE(attribute == 8 && value + function->static_shared <= function->context->shared, INVALID_VALUE);
    return function->most_dynamic_shared = value, SUCCESS;
}

// Says whether `work` ends without a signal.
static bool survives(const std::function<void()>& work) {
    static sigjmp_buf escape;
    struct sigaction ours = {}, segv, ill, trap;
    ours.sa_handler = [](int) { siglongjmp(escape, 1); };
    sigaction(SIGSEGV, &ours, &segv), sigaction(SIGILL, &ours, &ill), sigaction(SIGTRAP, &ours, &trap);
    bool has_ended = !sigsetjmp(escape, 1) && (work(), true);
    sigaction(SIGSEGV, &segv, nullptr), sigaction(SIGILL, &ill, nullptr), sigaction(SIGTRAP, &trap, nullptr);
    return has_ended;
}

EXPORT int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned u, unsigned v, unsigned w,
                          unsigned shared, Stream* stream, char** parameters, void** extra) {
    ON_STREAM;
    REQUIRE(function->context == current, INVALID_HANDLE);
    REQUIRE(x && y && z && y < 65536 && z < 65536 && u && v && w && u * v * w <= 1024 && !extra, INVALID_VALUE);
    REQUIRE(shared <= function->most_dynamic_shared, INVALID_VALUE);
    REQUIRE(u * v * w <= function->most_threads, LAUNCH_OUT_OF_RESOURCES);
    std::vector<string> copies;
    for (size_t size : function->parameter_sizes) copies.emplace_back(parameters[copies.size()], size);
    has_launched = true;
    trace("launch " + function->name + " " + std::to_string(x * y * z) + "x" + std::to_string(u * v * w));
    return enqueue([=]() mutable {
        std::vector<void*> arguments;
        for (string& copy : copies) arguments.push_back(copy.data());
        unsigned grid[] = {x, y, z}, block[] = {u, v, w};
        int status = 0;
        if (!survives([&] { status = function->launch(grid, block, shared, arguments.data()); }) || status) fault = ILLEGAL_ADDRESS;
        now += PER_BLOCK * x * y * z * (is_cold ? COLD_FACTOR : 1);
        is_cold = false;
    });
}
