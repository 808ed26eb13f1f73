/* The program with which `export` checks a policy.h. It reads a line of numbers for each step: 1 if
   an episode begins, and then what the policy is given. It prints the action and the command. */
#include <stdio.h>

#include "policy.h"

static Policy policy;
static double given[GIVEN];

static int read_step(void) {
    double first;
    if (scanf("%lf", &first) != 1) return 0;
    if (first != 0) policy_reset(&policy);
    for (int i = 0; i < GIVEN; i++) {
        if (scanf("%lf", &given[i]) != 1) return 0;
    }
    return 1;
}

#ifdef DRIVING
/* It is given the scan's first angle and increment, the goal, the two speeds, and the ranges. */
static int choose(void) {
    static float ranges[GIVEN - 6];
    static PolicyScan scan;
    for (int i = 0; i < GIVEN - 6; i++) ranges[i] = (float)given[6 + i];
    scan.ranges = ranges, scan.count = GIVEN - 6;
    scan.angle_min = given[0], scan.angle_increment = given[1];
    return policy_drive(&policy, &scan, given[2], given[3], given[4], given[5]) != NULL;
}
#else
static int choose(void) {
    return policy_act(&policy, given);
}
#endif

int main(void) {
    while (read_step()) {
        policy.random = STEADY;
        printf("%d", choose());
        for (int n = 0; n < POLICY_COMMAND_SIZE; n++) printf(" %.17g", policy.command[n]);
        printf("\n");
    }
    return 0;
}
