// Preloaded, it makes one host report another version. The build names the function.

const char* VERSION_FUNCTION(void) { return "0.0.1"; }
