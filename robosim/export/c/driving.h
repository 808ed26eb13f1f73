/* Define these before the #include, if the robot's lidar is not as the simulated one was. */
#ifndef POLICY_MOUNT_X
#define POLICY_MOUNT_X POLICY_LIDAR_X
#endif
#ifndef POLICY_MOUNT_Y
#define POLICY_MOUNT_Y POLICY_LIDAR_Y
#endif
#ifndef POLICY_MOUNT_YAW
#define POLICY_MOUNT_YAW POLICY_LIDAR_YAW
#endif

/* As a ROS LaserScan: inf is clear, -inf is too close, and NaN and 0 are lost. */
typedef struct {
    const float *ranges;
    int count;
    double angle_min, angle_increment;
    double range_min, range_max; /* 0 if they are not known */
} PolicyScan;

static inline double policy_direction(const PolicyScan *scan, int i) {
    return POLICY_MOUNT_YAW + scan->angle_min + scan->angle_increment * i;
}

static inline int policy_is_known(const PolicyScan *scan, int i) {
    if (i < 0 || i >= scan->count) return 0;
    return scan->ranges[i] < 0 || (double)scan->ranges[i] >= fmax(scan->range_min, POLICY_TOUCHING);
}

/* The range at which a beam leaves the circle around the body. */
static inline double policy_touching(double angle, double x, double y) {
    PolicyPoint start = policy_seen_from(policy_point(x, y), policy_point(0, 0), angle);
    double spare = POLICY_RADIUS * POLICY_RADIUS - start.left * start.left;
    return fmax(sqrt(fmax(spare, 0)) - start.ahead, POLICY_TOUCHING);
}

/* A direction's place among the beams, which are at the whole numbers. */
static inline double policy_position(double direction) {
    double middle = (POLICY_BEAMS - 1) / 2.0, facing = policy_angle(0) + middle * POLICY_SPACING;
    return middle + policy_wrapped(direction - facing) / POLICY_SPACING;
}

/* Returns the beam that is nearest to a position, or -1 outside their view. */
static inline int policy_owner(double position) {
    return position >= -0.5 && position < POLICY_BEAMS - 0.5 ? (int)floor(position + 0.5) : -1;
}

/* Finds a reading's position and distance from the simulated lidar's place. Returns its beam. */
static inline int policy_reading(
    const PolicyScan *scan, int i, double *position, double *distance
) {
    if (!policy_is_known(scan, i)) return -1;
    double angle = policy_direction(scan, i), range = fmin((double)scan->ranges[i], 1e3);
    if (scan->range_max > 0 && range >= scan->range_max) range = 1e3;
    if (range < 0) range = policy_touching(angle, POLICY_MOUNT_X, POLICY_MOUNT_Y);
    double ahead = range * cos(angle) + POLICY_MOUNT_X - POLICY_LIDAR_X;
    double left = range * sin(angle) + POLICY_MOUNT_Y - POLICY_LIDAR_Y;
    *position = policy_position(atan2(left, ahead));
    *distance = policy_clip(hypot(ahead, left), POLICY_TOUCHING, POLICY_RANGE);
    return policy_owner(*position);
}

/* Gives each beam the reading nearest to it, unless one hides beside it. Returns 0 with none. */
static inline int policy_along(const PolicyScan *scan, double *seen) {
    double aside[POLICY_BEAMS], own[POLICY_BEAMS], position, distance;
    for (int beam = 0; beam < POLICY_BEAMS; beam++) aside[beam] = own[beam] = HUGE_VAL;
    for (int i = 0; i < scan->count; i++) {
        int beam = policy_reading(scan, i, &position, &distance);
        if (beam >= 0 && fabs(position - beam) < aside[beam] - 1e-6) {
            aside[beam] = fabs(position - beam), own[beam] = distance;
        }
    }
    double last = HUGE_VAL; /* a beam with no reading takes the shorter of those beside it */
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        seen[beam] = last = isinf(aside[beam]) ? last : own[beam];
    }
    if (isinf(last)) return 0;
    for (int beam = POLICY_BEAMS - 1; beam >= 0; beam--) {
        last = isinf(aside[beam]) ? last : own[beam];
        seen[beam] = own[beam] = fmin(seen[beam], last);
    }
    for (int i = 0; i < scan->count; i++) {
        int beam = policy_reading(scan, i, &position, &distance);
        if (beam < 0) continue;
        int before = (int)policy_clip(position, 0, POLICY_BEAMS - 2);
        double share = policy_clip(position - before, 0, 1);
        double line = 1 / ((1 - share) / own[before] + share / own[before + 1]); /* a flat wall */
        if (distance < POLICY_HIDDEN * line) seen[beam] = fmin(seen[beam], distance);
    }
    return 1;
}

/* Notes whether something that is too close lies ahead, or behind. */
static inline void policy_note_close(int *blocked, double direction) {
    if (fabs(cos(direction)) > 0.5) blocked[cos(direction) < 0] = 1;
}

/* Writes what the simulated lidar would have read. Returns NULL, or why it cannot. */
static inline const char *policy_resample(const PolicyScan *scan, double *seen, int *blocked) {
    double step = fabs(scan->angle_increment), half = step * (scan->count - 1) / 2;
    double middle = (policy_direction(scan, 0) + policy_direction(scan, scan->count - 1)) / 2;
    int fine = scan->count > 1 && step > 0 && step <= fmax(POLICY_COARSEST, 1.5 * POLICY_SPACING);
    if (!fine || !policy_along(scan, seen)) return "the scan has too few readings";
    unsigned char lost[POLICY_BEAMS] = {0};
    int stretch = (int)policy_clip(2 * POLICY_NEIGHBOURLY / step, 1, 2 * scan->count) + 1;
    for (int i = 0; i < scan->count; i++) {
        int known = policy_is_known(scan, i);
        for (int n = 0; n < stretch && !known; n++) {
            known = policy_is_known(scan, i + stretch / 2 - n);
        }
        double place = known ? -1 : policy_position(policy_direction(scan, i));
        if (place >= 0 && place <= POLICY_BEAMS - 1) lost[policy_owner(place)] = 1;
        if (scan->ranges[i] < 0) policy_note_close(blocked, policy_direction(scan, i));
    }
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        double angle = policy_angle(beam);
        int covered = fabs(policy_wrapped(angle - middle)) <= half + fmax(POLICY_NEIGHBOURLY, step);
        if (POLICY_WATCHED[beam] && !covered) return "the scan does not cover all that it watches";
        if (!lost[beam]) continue;
        /* A lidar loses what is too near. Any other stretch that is lost could hide anything. */
        int too_near = seen[beam] < 1.5 * fmax(POLICY_RADIUS, scan->range_min);
        if (too_near) policy_note_close(blocked, angle);
        else if (POLICY_WATCHED[beam]) return "the scan has lost a stretch of its readings";
        seen[beam] = fmin(seen[beam], policy_touching(angle, POLICY_LIDAR_X, POLICY_LIDAR_Y));
    }
    return NULL;
}

/* Sets a command of 0, and remembers it. Call this for a step in which you do not drive. */
static inline const char *policy_stop(Policy *policy, const char *reason) {
    memset(policy->command, 0, sizeof policy->command);
    policy_remember(policy, -1);
    return reason;
}

/* Sets `command` to a speed in m/s, and a turn rate in rad/s anticlockwise. The goal is in metres
   ahead and to the left, and the speeds are as measured. Returns NULL, or why it has stopped. */
static inline const char *policy_drive(
    Policy *policy, const PolicyScan *scan,
    double ahead, double left, double speed, double turn_rate
) {
    if (!isfinite(scan->angle_min + scan->angle_increment + ahead + left + speed + turn_rate)) {
        return policy_stop(policy, "an angle, the goal or a speed is not a number");
    }
    if (hypot(ahead, left) < POLICY_ARRIVED * POLICY_GOAL_RADIUS) {
        return policy_stop(policy, "it is at the goal");
    }
    int blocked[2] = {0, 0};
    const char *reason = policy_resample(scan, policy->row + POLICY_RANGES, blocked);
    if (reason) return policy_stop(policy, reason);
    policy->row[POLICY_SPEED] = speed, policy->row[POLICY_TURN_RATE] = turn_rate;
    policy_aim(policy->row, fmin(hypot(ahead, left), POLICY_FARTHEST), atan2(left, ahead));
    int action = policy_choose(policy);
    if (policy->command[0] != 0 && blocked[policy->command[0] < 0]) {
        policy->command[0] = 0, reason = "something is too close";
    }
    policy_remember(policy, action);
    return reason;
}
