// Stands in front of the real NVRTC, and notes the source of each image that it hands out.
//
// MOCK_MINOR      the minor version that it claims
// MOCK_COMPILES   names a file that gets a line for each compilation, which says whether NVRTC's cache is on

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "common.hpp"

template <class... Arguments>
static int real(const char* name, Arguments... arguments) {
    static void* library = dlopen(REAL_NVRTC, RTLD_NOW | RTLD_DEEPBIND);
    return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

struct Program {
    std::string source, architecture;
};
static std::map<void*, Program> programs;

// Each header takes the place of the first line that includes it.
static std::string flattened(const std::string& text, std::map<std::string, std::string>& headers) {
    std::istringstream lines(text);
    std::string all;
    for (std::string line; getline(lines, line); all += line + "\n") {
        size_t start = line.find('"') + 1;
        auto header = headers.find(line.substr(start, line.find('"', start) - start));
        if (line.rfind("#include", 0) == 0 && header != headers.end()) line = flattened(std::exchange(header->second, ""), headers);
    }
    return all;
}

static std::string result(void* program, const char* size_call, const char* call) {
    size_t size = 0;
    real(size_call, program, &size);
    std::string bytes(size, 0);
    real(call, program, bytes.data());
    return bytes;
}

static void note(void* program, const std::string& image) {
    std::string log = result(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog").c_str();
    std::string ptx = result(program, "nvrtcGetPTXSize", "nvrtcGetPTX").c_str();
    write_file(stem_of(image) + ".cu", programs[program].source);
    write_file(stem_of(image) + ".facts", programs[program].architecture + "\n" + log + ptx);
}

EXPORT int nvrtcCreateProgram(void** program, const char* source, const char* name, int count, char** texts, char** names) {
    std::map<std::string, std::string> headers;
    for (int at = 0; at < count; at++) headers[names[at]] = texts[at];
    int status = real(__func__, program, source, name, count, texts, names);
    programs[*program] = {flattened(source, headers), ""};
    return status;
}

EXPORT int nvrtcCompileProgram(void* program, int count, const char** given) {
    std::vector<const char*> options(given, given + count);
    for (std::string option : options) {
        size_t equals = option.find('=');
        if (option.rfind("--gpu-architecture", 0) == 0) programs[program].architecture = option.substr(equals + 1);
        if (option.rfind("-D", 0) == 0) programs[program].source.insert(0, "#define " + option.replace(equals, 1, " ").substr(2) + "\n");
    }
    options.erase(std::remove(options.begin(), options.end(), std::string("--no-cache")), options.end());
    const char* cache = int(options.size()) == count ? "on\n" : "off\n";
    if (const char* file = getenv("MOCK_COMPILES")) std::ofstream(file, std::ios::app) << cache;
    // The real one may be newer than it claims, and would start the driver.
    int major, minor;
    real("nvrtcVersion", &major, &minor);
    if (major * 100 + minor >= 1209) options.push_back("--no-cache");
    // The log then has each function's registers and shared memory.
    options.push_back("--ptxas-options=-v");
    return real(__func__, program, int(options.size()), options.data());
}

EXPORT int nvrtcGetCUBIN(void* program, char* image) {
    note(program, result(program, "nvrtcGetCUBINSize", __func__));
    return real(__func__, program, image);
}

EXPORT int nvrtcGetPTX(void* program, char* image) {
    note(program, result(program, "nvrtcGetPTXSize", __func__).c_str());
    return real(__func__, program, image);
}

EXPORT int nvrtcVersion(int* major, int* minor) {
    int status = real(__func__, major, minor);
    if (getenv("MOCK_MINOR")) *minor = atoi(getenv("MOCK_MINOR"));
    return status;
}

#define PASS_ON(name) \
    EXPORT int name(void* first, void* second, void* third) { return real(#name, first, second, third); }
PASS_ON(nvrtcAddNameExpression)
PASS_ON(nvrtcDestroyProgram)
PASS_ON(nvrtcGetCUBINSize)
PASS_ON(nvrtcGetLoweredName)
PASS_ON(nvrtcGetNumSupportedArchs)
PASS_ON(nvrtcGetPTXSize)
PASS_ON(nvrtcGetProgramLog)
PASS_ON(nvrtcGetProgramLogSize)
PASS_ON(nvrtcGetSupportedArchs)
