/* cli/bus_error.h: a mapped file that is cut short or cannot be read raises SIGBUS. */
#pragma once

/* From now on, that ends the program with status 1 and a message that names the file. */
void fy_catch_bus_errors(void);
