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
#ifndef POLICY_UPSIDE_DOWN
#define POLICY_UPSIDE_DOWN POLICY_LIDAR_UPSIDE_DOWN
#endif
#ifndef POLICY_NO_RETURN /* what it reads where nothing is in range */
#define POLICY_NO_RETURN POLICY_INFINITY
#endif
#ifndef POLICY_OPEN_SPACE /* 1 believes a scan with no echo, unless something should be in view */
#define POLICY_OPEN_SPACE 0
#endif

#ifndef POLICY_MILLIMETRES /* 1 takes ranges as many lidars send them, in half the memory */
#define POLICY_MILLIMETRES 0
#endif
#if POLICY_MILLIMETRES
typedef uint16_t PolicyRange;
#define POLICY_RANGE_UNIT 0.001
#else
typedef float PolicyRange;
#define POLICY_RANGE_UNIT 1
#endif

/* As a ROS LaserScan: inf is no return, -inf is too close, and NaN and 0 are lost. */
typedef struct {
    const PolicyRange *ranges;
    int count;
    double angle_min, angle_increment;
    double range_min, range_max; /* 0 if they are not known */
} PolicyScan;

/* What a reading is. Many drivers give no return for a reading that failed, so it proves little. */
#define POLICY_IS_ECHO 1
#define POLICY_IS_TOO_CLOSE 2
#define POLICY_IS_NO_RETURN 4
#define POLICY_IS_LOST 8
#define POLICY_IS_OWN_BODY 16
#define POLICY_IS_OUT_OF_VIEW 32

/* A reading's direction from the robot's heading. */
static inline double policy_direction(const PolicyScan *scan, double i) {
    double angle = scan->angle_min + scan->angle_increment * i;
    return POLICY_MOUNT_YAW + (POLICY_UPSIDE_DOWN ? -angle : angle);
}

/* Any number will do for `i`: the readings repeat. */
static inline double policy_range(const PolicyScan *scan, int i) {
    while (i < 0) i += scan->count;
    while (i >= scan->count) i -= scan->count;
    return POLICY_RANGE_UNIT * (double)scan->ranges[i];
}

static inline double policy_range_max(const PolicyScan *scan) {
    return scan->range_max > 0 ? scan->range_max : POLICY_INFINITY;
}

/* A line ahead from a place inside the footprint crosses an odd number of its sides. */
static inline int policy_within_body(double range, double direction) {
    double x = POLICY_MOUNT_X + range * cos(direction), y = POLICY_MOUNT_Y + range * sin(direction);
    if (!POLICY_CORNERS) return hypot(x, y) < POLICY_RADIUS - POLICY_TOUCHING;
    int inside = 0;
    for (int i = 0, before = POLICY_CORNERS - 1; i < POLICY_CORNERS; before = i++) {
        double y0 = POLICY_READ(POLICY_FOOTPRINT[i][1]) - y;
        double y1 = POLICY_READ(POLICY_FOOTPRINT[before][1]) - y;
        if ((y0 > 0) == (y1 > 0)) continue;
        double x0 = POLICY_READ(POLICY_FOOTPRINT[i][0]) - x;
        double x1 = POLICY_READ(POLICY_FOOTPRINT[before][0]) - x;
        inside ^= (x0 * y1 - y0 * x1 > 0) == (y1 > 0);
    }
    return inside;
}

static inline int policy_kind(const PolicyScan *scan, int i) {
    if (i < 0 || i >= scan->count) {
        int all_round = fabs(scan->angle_increment) * (scan->count + 1.5) >= 2 * POLICY_PI;
        if (!all_round) return POLICY_IS_OUT_OF_VIEW;
    }
    double range = policy_range(scan, i), depth = range, no_return = (double)(POLICY_NO_RETURN);
    double body = POLICY_RADIUS + hypot(POLICY_MOUNT_X, POLICY_MOUNT_Y);
    double beyond_body = fmax(body, POLICY_SHORTEST);
    /* Most readings are plain echoes, and a small chip has no time to ask more of them. */
    if (range >= beyond_body && range >= scan->range_min && range < scan->range_max) {
        int apart = !(no_return > beyond_body - 2e-3 && no_return < POLICY_INFINITY);
        if (apart || fabs(range - no_return) > 1e-3) return POLICY_IS_ECHO;
    }
    int nothing = range == no_return || range == POLICY_INFINITY || fabs(range - no_return) <= 1e-3;
    if (nothing || (isnan(no_return) && isnan(range))) return POLICY_IS_NO_RETURN;
    /* What is too close is nearer than range_min. Only behind is that taken for the body. */
    if (range < 0 && cos(policy_direction(scan, i)) < -0.5) depth = scan->range_min;
    if (depth >= POLICY_SHORTEST && depth < body) {
        if (policy_within_body(depth, policy_direction(scan, i))) return POLICY_IS_OWN_BODY;
    }
    if (range < 0) return POLICY_IS_TOO_CLOSE;
    /* Filters mark what they remove as range_max + 1. Some lidars do measure a little beyond. */
    int valid = range >= fmax(scan->range_min, POLICY_SHORTEST);
    return valid && range < policy_range_max(scan) + 0.999 ? POLICY_IS_ECHO : POLICY_IS_LOST;
}

/* Returns after how many readings, back (way -1) or on (way 1), a stretch of some kinds is over. */
static inline int policy_stretch_end(const PolicyScan *scan, int i, int way, int kinds) {
    int steps = 1;
    while (steps <= scan->count && policy_kind(scan, i + way * steps) & kinds) steps++;
    return steps;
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
    return middle + policy_wrapped(direction - facing) * (1 / POLICY_SPACING);
}

/* Returns the beam that is nearest to a position, or -1 outside their view. */
static inline int policy_owner(double position) {
    return position >= -0.5 && position < POLICY_BEAMS - 0.5 ? (int)(position + 0.5) : -1;
}

/* A stretch of readings with no echo. It is measured once, at its first reading. */
typedef struct {
    int end;
    double wall; /* the range of the wall across it, or 0 for none */
} PolicyGap;

/* A lidar loses what is too near, so a gap between two near echoes is the wall between them. */
static inline PolicyGap policy_gap(const PolicyScan *scan, int i) {
    int first = i - policy_stretch_end(scan, i, -1, POLICY_IS_NO_RETURN | POLICY_IS_LOST);
    PolicyGap gap = {i + policy_stretch_end(scan, i, 1, POLICY_IS_NO_RETURN | POLICY_IS_LOST), 0};
    if ((policy_kind(scan, first) | policy_kind(scan, gap.end)) != POLICY_IS_ECHO) return gap;
    double one = policy_range(scan, first), other = policy_range(scan, gap.end);
    double width = (gap.end - first) * fabs(scan->angle_increment);
    double near = fmin(1.5 * fmax(POLICY_RADIUS, scan->range_min), policy_range_max(scan));
    if (fmax(one, other) < near && width < 2.5) gap.wall = fmin(one, other) * cos(width / 2);
    return gap;
}

/* Returns how far a reading is taken to reach, or 0 if unknown. Ask for each in turn. */
static inline double policy_reach(const PolicyScan *scan, int i, PolicyGap *gap) {
    int kind = policy_kind(scan, i);
    double range = policy_range(scan, i);
    if (kind == POLICY_IS_ECHO) return range < policy_range_max(scan) ? fmin(range, 1e3) : 1e3;
    if (kind == POLICY_IS_OWN_BODY) return 0;
    if (kind != POLICY_IS_TOO_CLOSE) {
        if (i >= gap->end) *gap = policy_gap(scan, i);
        if (gap->wall == 0) return kind == POLICY_IS_NO_RETURN ? 1e3 : 0;
        range = gap->wall;
    }
    return fmax(range, policy_touching(policy_direction(scan, i), POLICY_MOUNT_X, POLICY_MOUNT_Y));
}

/* Turns a range from the lidar into one from the simulated lidar. Returns its position there. */
static inline double policy_relocated(double *range, double direction) {
    double ahead = POLICY_MOUNT_X - POLICY_LIDAR_X, left = POLICY_MOUNT_Y - POLICY_LIDAR_Y;
    if (ahead != 0 || left != 0) {
        ahead += *range * cos(direction), left += *range * sin(direction);
        *range = hypot(ahead, left), direction = atan2(left, ahead);
    }
    *range = policy_clip(*range, POLICY_TOUCHING, POLICY_RANGE);
    return policy_position(direction);
}

/* Finds a reading's position and distance from the simulated lidar's place. Returns its beam.
   It may move `number` on, past readings that cannot be in any beam's view. */
static inline int policy_reading(
    const PolicyScan *scan, int *number, PolicyGap *gap, double *position, double *distance
) {
    int i = *number;
    if (POLICY_MOUNT_X != POLICY_LIDAR_X || POLICY_MOUNT_Y != POLICY_LIDAR_Y) {
        if ((*distance = policy_reach(scan, i, gap)) == 0) return -1;
        return policy_owner(*position = policy_relocated(distance, policy_direction(scan, i)));
    }
    /* From the same place, its direction alone tells whether it matters. That saves much time. */
    int beam = policy_owner(*position = policy_position(policy_direction(scan, i)));
    if (beam < 0) {
        double beyond = (fmax(-*position, *position - (POLICY_BEAMS - 1)) - 1) * POLICY_SPACING;
        *number += (int)policy_clip(beyond / fabs(scan->angle_increment), 0, scan->count - 1 - i);
        return -1;
    }
    if ((*distance = policy_reach(scan, i, gap)) == 0) return -1;
    *distance = policy_clip(*distance, POLICY_TOUCHING, POLICY_RANGE);
    return beam;
}

/* Gives each beam the reading nearest to it, unless one hides beside it. Returns 0 with none. */
static inline int policy_along(const PolicyScan *scan, double *seen) {
    double aside[POLICY_BEAMS], own[POLICY_BEAMS], position, distance;
    PolicyGap gap = {0, 0};
    for (int beam = 0; beam < POLICY_BEAMS; beam++) aside[beam] = own[beam] = POLICY_INFINITY;
    for (int i = 0; i < scan->count; i++) {
        int beam = policy_reading(scan, &i, &gap, &position, &distance);
        if (beam >= 0 && fabs(position - beam) < aside[beam] - 1e-6) {
            aside[beam] = fabs(position - beam), own[beam] = distance;
        }
    }
    double last = POLICY_INFINITY; /* a beam with no reading takes the shorter of those beside it */
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        seen[beam] = last = isinf(aside[beam]) ? last : own[beam];
    }
    if (isinf(last)) return 0;
    for (int beam = POLICY_BEAMS - 1; beam >= 0; beam--) {
        last = isinf(aside[beam]) ? last : own[beam];
        seen[beam] = own[beam] = fmin(seen[beam], last);
    }
    gap.end = 0;
    for (int i = 0; i < scan->count; i++) {
        int beam = policy_reading(scan, &i, &gap, &position, &distance);
        if (beam < 0 || distance >= seen[beam]) continue;
        int before = (int)policy_clip(position, 0, POLICY_BEAMS - 2);
        double share = policy_clip(position - before, 0, 1);
        double nearness = (1 - share) / own[before] + share / own[before + 1]; /* of a flat wall */
        if (distance * nearness < POLICY_HIDDEN) seen[beam] = distance;
    }
    return 1;
}

/* Whether several readings of some kinds in a row, wider than an angle, hides a watched beam. */
static inline int policy_hides(const PolicyScan *scan, int kinds, double widest) {
    double step = fabs(scan->angle_increment), margin = floor(POLICY_NEIGHBOURLY / step);
    int most = (int)policy_clip(widest / step, 1, scan->count); /* that may be missing in a row */
    PolicyGap gap = {0, 0};
    for (int probe = 0, end = 0; probe < scan->count + most; probe += most + 1) {
        int inside = probe < scan->count ? probe : scan->count - 1; /* any wider stretch has one */
        if (inside < end || !(policy_kind(scan, inside) & kinds)) continue;
        int first = inside - policy_stretch_end(scan, inside, -1, kinds);
        end = inside + policy_stretch_end(scan, inside, 1, kinds);
        if (end - first - 1 <= most) continue;
        for (int i = first < 0 ? 0 : first + 1; i < end && i < scan->count; i++) {
            if (fmin(i - first, end - i) <= margin || policy_reach(scan, i, &gap) > 0) continue;
            double position = policy_position(policy_direction(scan, i));
            if (position < 0 || position > POLICY_BEAMS - 1) continue;
            if (POLICY_READ(POLICY_WATCHED[policy_owner(position)])) return 1;
        }
    }
    return 0;
}

/* Writes what the simulated lidar would have read. Returns NULL, or why it cannot. */
static inline const char *policy_resample(const PolicyScan *scan, double *seen) {
    double step = fabs(scan->angle_increment), half = step * (scan->count - 1) / 2;
    double middle = policy_direction(scan, (scan->count - 1) / 2.0);
    if (scan->count < 2 || step == 0 || step > fmax(POLICY_COARSEST, 1.5 * POLICY_SPACING)) {
        return POLICY_TEXT("the scan has too few readings");
    }
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        double beyond = fabs(policy_wrapped(policy_angle(beam) - middle)) - half;
        if (POLICY_READ(POLICY_WATCHED[beam]) && beyond > fmax(POLICY_NEIGHBOURLY, step)) {
            return POLICY_TEXT("the scan does not cover all that it watches");
        }
    }
    if (policy_hides(scan, POLICY_IS_LOST, 2 * POLICY_NEIGHBOURLY)) {
        return POLICY_TEXT("the scan has lost readings, or POLICY_NO_RETURN is wrong");
    }
    if (policy_hides(scan, POLICY_IS_LOST | POLICY_IS_OWN_BODY, POLICY_SHADOW)) {
        return POLICY_TEXT("the robot's own body hides the view");
    }
    return policy_along(scan, seen) ? NULL : POLICY_TEXT("the scan has too few readings");
}

/* How far it went in a step, if its speed changed as fast as it could, and then held. */
static inline double policy_covered(double before, double now, double acceleration) {
    double change = now - before;
    return now * POLICY_DT - change * fmin(fabs(change) / acceleration, POLICY_DT) / 2;
}

/* Moves what it remembers, to allow for the robot's motion since the last scan. */
static inline void policy_move(Policy *policy, double speed, double turn_rate) {
    double *row = policy->row;
    double distance = policy_covered(row[POLICY_SPEED], speed, POLICY_ACCELERATION);
    double turn = policy_covered(row[POLICY_TURN_RATE], turn_rate, POLICY_TURN_ACCELERATION);
    PolicyPoint mount = policy_point(POLICY_MOUNT_X, POLICY_MOUNT_Y);
    PolicyPoint swung = policy_seen_from(mount, policy_point(0, 0), -turn);
    double ahead = distance * cos(turn / 2) + swung.ahead - mount.ahead;
    double left = distance * sin(turn / 2) + swung.left - mount.left;
    for (int i = 0; i < POLICY_SECTORS; i++) {
        PolicyThing *thing = policy->things + i;
        if (thing->distance == 0) continue;
        double x = thing->distance * cos(thing->direction) - ahead;
        double y = thing->distance * sin(thing->direction) - left;
        thing->distance = hypot(x, y), thing->direction = atan2(y, x) - turn;
    }
    policy->leeway -= fabs(distance);
    row[POLICY_SPEED] = speed, row[POLICY_TURN_RATE] = turn_rate;
}

/* Sectors begin where no usual reading lies. */
static inline int policy_slot(double direction) {
    double number = policy_wrapped(direction) * (POLICY_SECTORS / (2 * POLICY_PI));
    return (int)((unsigned)(number + (POLICY_SECTORS + 0.4321)) % POLICY_SECTORS);
}

/* Keeps a thing if it is the nearest in its sector. One that has left that sector is moved on. */
static inline void policy_keep(Policy *policy, PolicyThing thing) {
    while (thing.distance > 0) {
        int sector = policy_slot(thing.direction);
        PolicyThing held = policy->things[sector];
        int belongs = held.distance > 0 && policy_slot(held.direction) == sector;
        if (belongs && held.distance <= thing.distance + POLICY_ROUNDING) return;
        policy->things[sector] = thing;
        if (belongs) return;
        thing = held;
    }
}

/* Finds the reading in a direction, and returns the kinds of all those about it. */
static inline int policy_kinds_about(const PolicyScan *scan, double direction, int *number) {
    double step = POLICY_UPSIDE_DOWN ? -scan->angle_increment : scan->angle_increment;
    double aside = policy_wrapped(direction - policy_direction(scan, (scan->count - 1) / 2.0));
    int kinds = 0, slack = (int)fmin(POLICY_SLACK / fabs(step), scan->count);
    double place = floor(aside / step + scan->count / 2.0);
    *number = (int)policy_clip(place, -2.0 * scan->count, 3.0 * scan->count);
    for (int i = *number - slack; i <= *number + slack; i++) kinds |= policy_kind(scan, i);
    return kinds;
}

/* Returns NULL, or why a scan is not to be believed after what was seen before. */
static inline const char *policy_doubt(Policy *policy, const PolicyScan *scan, int empty) {
    double sure = fmin(policy_range_max(scan), POLICY_RANGE); /* so far off, anything should echo */
    double reach = POLICY_OPEN_SPACE || isinf(policy_range_max(scan)) ? sure : scan->range_max;
    int vanished = 0, within_reach = 0, midway = 0, number;
    for (int i = 0; i < POLICY_SECTORS; i++) {
        PolicyThing thing = policy->things[i];
        if (thing.distance == 0) continue;
        if (policy_kinds_about(scan, thing.direction, &number) != POLICY_IS_NO_RETURN) continue;
        vanished++, within_reach += thing.distance < 0.8 * reach;
        midway += thing.distance >= POLICY_RADIUS + POLICY_NEARBY && thing.distance < 0.8 * sure;
    }
    if (empty && (vanished >= POLICY_VANISHING || within_reach)) {
        policy->leeway = 0;
        return POLICY_TEXT("the scan has lost all that it saw");
    }
    if (empty && policy->leeway <= 0 && !POLICY_OPEN_SPACE) {
        return POLICY_TEXT("the scan has no echo, and POLICY_OPEN_SPACE is 0");
    }
    return midway >= POLICY_VANISHING ? POLICY_TEXT("the scan has lost much of what it saw") : NULL;
}

/* Stops the beams that would meet a remembered thing. */
static inline void policy_shorten(double *seen, PolicyThing thing) {
    double position = policy_relocated(&thing.distance, thing.direction);
    double half = 0.5 + POLICY_BREADTH / thing.distance / POLICY_SPACING;
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        if (fabs(position - beam) <= half) seen[beam] = fmin(seen[beam], thing.distance);
    }
}

/* Takes in a scan, and adds to `seen` the near things that it fails to show. Returns as above. */
static inline const char *policy_recall(Policy *policy, const PolicyScan *scan, double *seen) {
    int empty = 1, number;
    for (int i = 0; i < scan->count && empty; i++) empty = policy_kind(scan, i) != POLICY_IS_ECHO;
    const char *reason = policy_doubt(policy, scan, empty);
    if (reason) return reason;
    for (int i = 0; i < POLICY_SECTORS; i++) {
        PolicyThing thing = policy->things[i];
        int kept = 0;
        if (thing.distance > 0 && thing.distance < POLICY_RADIUS + POLICY_NEARBY) {
            int about = policy_kinds_about(scan, thing.direction, &number);
            int kind = policy_kind(scan, number);
            double beyond = policy_range(scan, number) - thing.distance;
            int shown = kind == POLICY_IS_ECHO && beyond < 0.05;
            if (!shown && about & (POLICY_IS_NO_RETURN | POLICY_IS_LOST | POLICY_IS_OWN_BODY)) {
                policy_shorten(seen, thing);
                kept = 1;
            }
            kept |= kind == POLICY_IS_OUT_OF_VIEW;
        }
        if (!kept && !empty) policy->things[i].distance = 0;
    }
    if (empty) return NULL;
    for (int i = 0; i < POLICY_SECTORS; i++) {
        PolicyThing thing = policy->things[i];
        policy->things[i].distance = 0;
        policy_keep(policy, thing);
    }
    double farthest = fmin(policy_range_max(scan), 1e3);
    for (int i = 0; i < scan->count; i++) {
        if (policy_kind(scan, i) != POLICY_IS_ECHO) continue;
        PolicyThing hit = {policy_range(scan, i), policy_direction(scan, i)};
        if (hit.distance >= farthest) continue;
        PolicyThing *held = policy->things + policy_slot(hit.direction); /* each now belongs */
        if (held->distance == 0 || held->distance > hit.distance + POLICY_ROUNDING) *held = hit;
    }
    policy->leeway = 0.5 * (isinf(policy_range_max(scan)) ? POLICY_RANGE : scan->range_max);
    return NULL;
}

/* It may only drive away from what is too close, and only a round body may turn meanwhile. */
static inline int policy_might_touch(const PolicyScan *scan, double speed, double turn_rate) {
    for (int i = 0; i < scan->count && !POLICY_MILLIMETRES; i++) { /* which are never below 0 */
        if (!(policy_range(scan, i) < 0) || policy_kind(scan, i) != POLICY_IS_TOO_CLOSE) continue;
        if (speed == 0 || (POLICY_CORNERS > 0 && turn_rate != 0)) return 1;
        if (copysign(1, speed) * cos(policy_direction(scan, i)) > -0.5) return 1;
    }
    return 0;
}

/* Sets a command of 0, and remembers it. Call this for a step in which you do not drive. */
static inline const char *policy_stop(Policy *policy, const char *reason) {
    memset(policy->command, 0, sizeof policy->command);
    policy_remember(policy, -1);
    return reason;
}

static POLICY_NOT_INLINE const char *policy_steer(
    Policy *policy, const PolicyScan *scan,
    double ahead, double left, double speed, double turn_rate
) {
    if (!isfinite(scan->angle_min + scan->angle_increment + ahead + left + speed + turn_rate)) {
        return policy_stop(policy, POLICY_TEXT("an angle, the goal or a speed is not a number"));
    }
    policy_move(policy, speed, turn_rate);
    if (hypot(ahead, left) < POLICY_ARRIVED * POLICY_GOAL_RADIUS) {
        return policy_stop(policy, POLICY_TEXT("it is at the goal"));
    }
    const char *reason = policy_resample(scan, policy->row + POLICY_RANGES);
    if (!reason) reason = policy_recall(policy, scan, policy->row + POLICY_RANGES);
    if (reason) return policy_stop(policy, reason);
    policy_aim(policy->row, fmin(hypot(ahead, left), POLICY_FARTHEST), atan2(left, ahead));
    int action = policy_choose(policy);
    if (policy_might_touch(scan, policy->command[0], policy->command[1])) {
        return policy_stop(policy, POLICY_TEXT("something is too close"));
    }
    policy_remember(policy, action);
    return NULL;
}

/* Sets `command` to a speed in m/s, and a turn rate in rad/s anticlockwise. The goal is in metres
   ahead and to the left, and the speeds are as measured. Returns NULL, or why it has stopped.
   On an AVR, that text lasts only until the next call. */
static inline const char *policy_drive(
    Policy *policy, const PolicyScan *scan,
    double ahead, double left, double speed, double turn_rate
) {
#ifdef __AVR__ /* a long scan can leave too little RAM, and a stack overflows without a sign */
    if (SP < (uintptr_t)&__heap_start + POLICY_STACK_BYTES) {
        return policy_stop(policy, POLICY_TEXT("too little RAM is free; keep fewer readings"));
    }
#endif
    return policy_steer(policy, scan, ahead, left, speed, turn_rate);
}
