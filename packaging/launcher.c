/* The installed program: the bundled Python, running Tokenglass. Being our own executable gives it our name and icon
   on the taskbar and in the Dock. Python finds its library from this file's place.

   -B writes nothing into the install folder, and -I ignores every other Python on the computer. */

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define UNICODE
#include <windows.h>
#include <shellapi.h>
typedef wchar_t Char;
#define compare wcscmp
#define run_python Py_Main
#else
typedef char Char;
#define TEXT(text) text
#define compare strcmp
#define run_python Py_BytesMain
#endif

int run_python(int count, Char **words);

static int launch(int count, Char **words) {
    /* This is how multiprocessing starts sys.executable again: with our own flags, of which -B comes first. */
    if (count > 1 && compare(words[1], TEXT("-B")) == 0)
        return run_python(count, words);

    Char *flags[] = {TEXT("-B"), TEXT("-I"), TEXT("-Xutf8"), TEXT("-m"), TEXT("tokenglass")};
    int added = sizeof flags / sizeof *flags;
    Char **all = calloc(count + added + 1, sizeof *all);
    if (count < 1 || !all)
        return 1;
    all[0] = words[0];
    memcpy(all + 1, flags, sizeof flags);
    memcpy(all + 1 + added, words + 1, (count - 1) * sizeof *all);
    return run_python(count + added, all);
}

int main(int count, char **words) {
#ifdef _WIN32
    Char **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    return wide ? launch(count, wide) : 1;
#else
    return launch(count, words);
#endif
}
