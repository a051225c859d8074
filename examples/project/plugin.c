/* A DLL for the guides to ship beside the program. */
__declspec(dllexport) int plugin_version(void) { return 7; }
