// How the wrapper around NVRTC tells the mock driver what an image was compiled from.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))

inline std::string variable(const char* name) { return getenv(name) ? getenv(name) : ""; }

// With `.cu` it holds the source, and with `.facts` the architecture, the compiler's log and the PTX.
inline std::string stem_of(const std::string& image) {
    return IMAGES "/" + std::to_string(std::hash<std::string>()(image));
}

inline std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

// Several processes may write the same file at once.
inline std::string draft_of(const std::string& path) { return path + "." + std::to_string(getpid()); }

inline void write_file(const std::string& path, const std::string& text) {
    std::ofstream(draft_of(path)) << text;
    rename(draft_of(path).c_str(), path.c_str());
}
