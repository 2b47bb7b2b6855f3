#include "bench/runner.h"

#include "bench/system.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_here(bench_job *job)
{
    bench_memory_watch();
    job->group->run(job);
    bench_memory_unwatch();
}

static bool run_apart(bench_job *job)
{
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        bench_fail("start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_here(job);
        _exit(0);
    }
    int status = 0;
    if (waitpid(child, &status, 0) < 0)
        bench_fail("wait for a process: %s", strerror(errno));
    if (status != 0)
        fprintf(stderr, "fydb-bench: %s failed in the group %s%s%s\n", job->engine->name,
                job->group->name, WIFSIGNALED(status) ? ": " : "",
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    return status == 0;
}

static bool run_job(const bench_options *options, const char *scratch, bench_outcome *outcome,
                    const bench_engine *engine, unsigned round)
{
    const bench_group *group = outcome->group;
    char *dir = bench_format("%s/%s-%s-%u", scratch, group->name, engine->name, round + 1);
    bench_job job = {
        .options = options,
        .group = group,
        .engine = engine,
        .shape = bench_shape_override(options->shape, &group->shape),
        .dir = dir,
        .outcome = outcome,
    };
    bench_dir_create(dir);
    /* So that no engine pays for what the one before it wrote or deleted. */
    bench_dir_settle(dir);
    bool succeeded = true;
    if (options->in_process)
        run_here(&job);
    else
        succeeded = run_apart(&job);
    if (!options->keep)
        bench_dir_remove(dir);
    free(dir);
    return succeeded;
}

bool bench_run_group(const bench_options *options, const char *scratch, bench_outcome *outcome)
{
    size_t engines = bench_group_engine_count(outcome->group);
    bool succeeded = true;
    for (unsigned round = 0; round < options->rounds; round++) {
        for (size_t turn = 0; turn < engines; turn++) {
            size_t i = (turn + round) % engines;
            if (outcome->versions[i] == NULL || outcome->failed[i])
                continue;
            if (!run_job(options, scratch, outcome, outcome->group->engines[i], round)) {
                bench_outcome_fail(outcome, i);
                succeeded = false;
            }
        }
    }
    return succeeded;
}
