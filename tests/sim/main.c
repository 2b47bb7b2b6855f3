/* fydb-sim: runs seeds of the simulator in a child process, so that any failure names its seed. */
#include "tests/sim/sim.h"
#include "tests/support/support.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANG_SECONDS 120

static const char usage[] =
    "Usage: fydb-sim [MODE] [--seed FIRST] [--runs N | --crashes N] [--steps N] [--keep-going] "
    "[--trace]\n"
    "Modes:\n"
    "  faults       random crashes, failed calls and allocations, and a full disk (the default)\n"
    "  calm         the simulated disk, without faults\n"
    "  real         the real file system and background threads, without faults\n"
    "  each-crash   a crash at each disk call in turn, and at each call of its recovery\n"
    "  each-error   each disk call fails in turn\n"
    "  each-alloc   each allocation fails in turn\n"
    "The last three take --at N to repeat one case.\n";

static const struct {
    const char *name;
    sim_faults faults;
} modes[] = {{"faults", SIM_RANDOM_FAULTS}, {"calm", SIM_NO_FAULTS},
             {"real", SIM_NO_FAULTS},       {"each-crash", SIM_CRASH_AT},
             {"each-error", SIM_FAIL_AT},   {"each-alloc", SIM_STARVE_AT}};

/* Shared with the child, which advances options.seed and options.at. */
typedef struct {
    const char *mode;
    sim_options options;
    uint64_t end_seed, crashes;
    bool one_case, keep_going;
    sim_counts counts;
} campaign;

static void run_real(campaign *plan)
{
    void *folder;
    FY_ASSERT(test_folder_create(&folder) == 0);
    sim_options options = plan->options;
    options.dir = folder;
    sim_run(&options, &plan->counts);
    FY_ASSERT(test_folder_remove(&folder) == 0);
}

static void run_each_case(campaign *plan)
{
    sim_options calm = plan->options;
    sim_counts measured = {0};
    calm.at = UINT64_MAX;
    plan->options.at = 0;
    sim_run(&calm, &measured);
    uint64_t cases = plan->options.faults == SIM_STARVE_AT ? measured.allocations : measured.calls;
    for (; plan->options.at < cases; plan->options.at++) {
        alarm(HANG_SECONDS);
        sim_run(&plan->options, &plan->counts);
    }
}

static bool is_over(const campaign *plan)
{
    if (plan->crashes > 0)
        return plan->counts.kills + plan->counts.power_cuts >= plan->crashes;
    return plan->options.seed >= plan->end_seed;
}

static void run_seeds(campaign *plan)
{
    for (; !is_over(plan); plan->options.seed++) {
        alarm(HANG_SECONDS);
        if (strcmp(plan->mode, "real") == 0)
            run_real(plan);
        else if (plan->options.faults >= SIM_CRASH_AT && !plan->one_case)
            run_each_case(plan);
        else
            sim_run(&plan->options, &plan->counts);
    }
}

/* False if a seed failed; the next call goes on after it. */
static bool run_child(campaign *plan)
{
    pid_t child = fork();
    FY_ASSERT(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_seeds(plan);
        exit(EXIT_SUCCESS);
    }
    int outcome;
    FY_ASSERT(waitpid(child, &outcome, 0) == child);
    if (outcome == 0)
        return true;
    if (WIFSIGNALED(outcome))
        printf("seed %" PRIu64 ": %s\n", plan->options.seed, strsignal(WTERMSIG(outcome)));
    if (is_over(plan))
        return false;
    printf("  repeat with: fydb-sim %s --seed %" PRIu64 " --steps %zu", plan->mode,
           plan->options.seed, plan->options.steps);
    if (plan->options.faults >= SIM_CRASH_AT)
        printf(" --at %" PRIu64, plan->options.at);
    puts(" --trace");
    plan->options.seed++;
    return false;
}

static void report(const campaign *plan, uint64_t first_seed, uint64_t failures)
{
    const sim_counts *counts = &plan->counts;
    const struct {
        uint64_t count;
        const char *what;
    } lines[] = {
        {counts->runs, "runs"},
        {counts->steps, "steps"},
        {counts->commits, "commits"},
        {counts->bulk_commits, "bulk commits"},
        {counts->erasures, "erasures"},
        {counts->conflicts, "conflicts"},
        {counts->overflows, "overflows"},
        {counts->merges, "merges"},
        {counts->readers, "read-only opens"},
        {counts->windows, "mapped journal windows"},
        {counts->kills, "kills"},
        {counts->power_cuts, "power cuts"},
        {counts->crashes_in_recovery, "crashes in recovery"},
        {counts->lost_unsynced_commits, "unsynced commits lost"},
        {counts->failed_calls, "disk calls struck"},
        {counts->full_refusals, "refusals for room"},
        {counts->failed_allocations, "allocations failed"},
    };
    printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRIu64 " failed", first_seed,
           plan->options.seed - 1, failures);
    for (size_t i = 0; i < FY_COUNT(lines); i++)
        if (lines[i].count > 0)
            printf(", %" PRIu64 " %s", lines[i].count, lines[i].what);
    putchar('\n');
}

static bool parse(int count, char **arguments, campaign *plan)
{
    static const struct option names[] = {
        {"seed", required_argument, NULL, 's'},    {"runs", required_argument, NULL, 'r'},
        {"crashes", required_argument, NULL, 'c'}, {"steps", required_argument, NULL, 'n'},
        {"at", required_argument, NULL, 'a'},      {"keep-going", no_argument, NULL, 'k'},
        {"trace", no_argument, NULL, 't'},         {0}};
    uint64_t runs = 1;
    for (int letter; (letter = getopt_long(count, arguments, "", names, NULL)) != -1;) {
        uint64_t number = 0;
        if (letter == '?' || (optarg != NULL && !test_parse_number(optarg, &number)))
            return false;
        plan->options.seed = letter == 's' ? number : plan->options.seed;
        plan->options.steps = letter == 'n' ? number : plan->options.steps;
        plan->options.at = letter == 'a' ? number : plan->options.at;
        plan->crashes = letter == 'c' ? number : plan->crashes;
        runs = letter == 'r' ? number : runs;
        plan->one_case |= letter == 'a';
        plan->keep_going |= letter == 'k';
        plan->options.trace |= letter == 't';
    }
    plan->end_seed = plan->options.seed + runs;
    plan->mode = optind < count ? arguments[optind++] : modes[0].name;
    for (size_t i = 0; i < FY_COUNT(modes); i++) {
        plan->options.faults = modes[i].faults;
        if (strcmp(plan->mode, modes[i].name) == 0)
            return optind == count && (plan->crashes == 0 || modes[i].faults != SIM_NO_FAULTS);
    }
    return false;
}

int main(int count, char **arguments)
{
    campaign *plan =
        mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    FY_ASSERT(plan != MAP_FAILED);
    plan->options = (sim_options){.seed = 1, .steps = 400};
    if (!parse(count, arguments, plan)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    uint64_t first_seed = plan->options.seed;
    uint64_t failures = 0;
    while (!is_over(plan) && (failures == 0 || plan->keep_going))
        failures += !run_child(plan);
    report(plan, first_seed, failures);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
