// Preloaded, this puts the system's clock CLOCK_JUMP_DAYS ahead while the file named by CLOCK_JUMP_FILE exists.
// libfaketime would also move librdkafka's deadlines but not the kernel's clock, so that they never came.

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int failure = syscall(SYS_clock_gettime, clock, time);
    if (!failure && clock == CLOCK_REALTIME) {
        const char *file = getenv("CLOCK_JUMP_FILE");
        time->tv_sec += file && access(file, F_OK) == 0 ? atol(getenv("CLOCK_JUMP_DAYS")) * 86400 : 0;
    }
    return failure;
}
