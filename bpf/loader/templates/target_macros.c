
#define LOAD(type, place) ({ type value; __builtin_memcpy(&value, place, sizeof(type)); value; })
#define STORE(value, place) __builtin_memcpy(place, &value, sizeof(value))
#define TRACED __attribute__((patchable_function_entry(2, 0)))
#define report() (*(long *)@REPORTER_ADDRESS@ = @ORIGINAL@, ((void (*)(void))@HELPER_ADDRESS@)())
