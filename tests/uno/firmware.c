/* Replays steps through a policy.h on emulator.c. All that it reads and writes are 32-bit floats.

   A step is 1 if an episode begins, and then an observation. With READINGS, the observation's place
   is taken by a scan's first angle and increment, the goal, the two speeds, and the ranges.
   RANGE_MIN and RANGE_MAX are the lidar's limits. */
#include <avr/io.h>

#include "policy.h"

static Policy policy;

static void receive(void *numbers, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)numbers)[i] = GPIOR1;
}

static void send(const void *numbers, size_t size) {
    for (size_t i = 0; i < size; i++) GPIOR2 = ((const uint8_t *)numbers)[i];
}

#ifdef READINGS
static int choose(void) {
    static double given[6];
    static PolicyRange ranges[READINGS];
    static PolicyScan scan;
    receive(given, sizeof given);
    for (int i = 0; i < READINGS; i++) {
        float range;
        receive(&range, sizeof range);
        ranges[i] = (PolicyRange)range;
    }
    scan.ranges = ranges, scan.count = READINGS;
    scan.range_min = RANGE_MIN, scan.range_max = RANGE_MAX;
    scan.angle_min = given[0], scan.angle_increment = given[1];
    GPIOR0 = 1;
    return policy_drive(&policy, &scan, given[2], given[3], given[4], given[5]) != NULL;
}
#else
static int choose(void) {
    static double observation[POLICY_COLUMNS];
    receive(observation, sizeof observation);
    GPIOR0 = 1;
    return policy_act(&policy, observation);
}
#endif

int main(void) {
    for (;;) {
        double first;
        receive(&first, sizeof first);
        if (first != 0) policy_reset(&policy);
        policy.random = STEADY;
        double choice = choose();
        GPIOR0 = 0;
        send(&choice, sizeof choice);
        send(policy.command, sizeof policy.command);
    }
}
