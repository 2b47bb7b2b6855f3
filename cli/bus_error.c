/* The handler finds the file in /proc/self/maps, using only calls that are safe in a handler. */
#include "cli/bus_error.h"

#include "datasets/value.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

static uintptr_t read_address(const char **text)
{
    uintptr_t address = 0;
    for (; fy_hex_digit(**text) >= 0; (*text)++)
        address = address * 16 + (uintptr_t)fy_hex_digit(**text);
    return address;
}

/* A line is "start-end permissions offset device inode path". */
static const char *path_if_holds(const char *line, uintptr_t address)
{
    uintptr_t start = read_address(&line);
    line += *line == '-';
    return start <= address && address < read_address(&line) ? strchr(line, '/') : NULL;
}

static const char *find_mapped_file(uintptr_t address, char *line, size_t room)
{
    int maps = open("/proc/self/maps", O_RDONLY);
    size_t size = 0;
    for (char character; maps >= 0 && read(maps, &character, 1) == 1;) {
        if (character == '\n') {
            line[size] = '\0';
            size = 0;
            const char *path = path_if_holds(line, address);
            if (path != NULL)
                return path;
        } else if (size + 1 < room) {
            line[size++] = (char)((unsigned char)character < ' ' ? '?' : character);
        }
    }
    return NULL;
}

static void on_bus_error(int signal_number, siginfo_t *about, void *context)
{
    char line[PATH_MAX + 128] = "";
    const char *path = find_mapped_file((uintptr_t)about->si_addr, line, sizeof line);
    const char *const parts[] = {"fydbctl: ", path != NULL ? path : "a file in use",
                                 " was cut short or could not be read while it was open\n"};
    for (size_t i = 0; i < FY_COUNT(parts); i++)
        if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    _exit(1);
}

void fy_catch_bus_errors(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
}
