#pragma once

// Finds functions in other libraries.

namespace ucxft::preload {

// A function of libucxft.so, which the first call loads. Ends the process if it cannot.
void* load_function(const char* name);

// The same, but null unless something has loaded the library.
void* loaded_function(const char* name);

// Another library's definition, which ours may hide. Null if there is none.
void* hidden_symbol(const char* name);

// The same, but it ends the process if there is none.
void* hidden_function(const char* name);

}  // namespace ucxft::preload
