#include "base/timetext.h"

#include <stdio.h>
#include <time.h>

fy_time_text fy_time_format(fydb_time time)
{
    time_t seconds = time / FY_SECOND_NS;
    int64_t fraction = time % FY_SECOND_NS;
    if (fraction < 0) {
        fraction += FY_SECOND_NS;
        seconds--;
    }
    struct tm parts;
    gmtime_r(&seconds, &parts);
    fy_time_text result;
    size_t length = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(result.text + length, sizeof result.text - length, ".%09dZ", (int)fraction);
    return result;
}
