/* Metres ahead of the robot, and to its left. */
typedef struct {
    double ahead, left;
} PolicyPoint;

static inline PolicyPoint policy_point(double ahead, double left) {
    PolicyPoint point = {ahead, left};
    return point;
}

/* A point as it looks from a place, facing along a vector of length 1. */
static inline PolicyPoint policy_seen_along(PolicyPoint point, PolicyPoint place, PolicyPoint way) {
    double x = point.ahead - place.ahead, y = point.left - place.left;
    return policy_point(x * way.ahead + y * way.left, y * way.ahead - x * way.left);
}

/* The same, facing at an angle. */
static inline PolicyPoint policy_seen_from(PolicyPoint point, PolicyPoint place, double facing) {
    return policy_seen_along(point, place, policy_point(cos(facing), sin(facing)));
}

/* The same direction between -pi and pi. A small chip takes long to divide, so that comes last. */
static inline double policy_wrapped(double angle) {
    if (fabs(angle) < POLICY_PI) return angle;
    double once = angle - copysign(2 * POLICY_PI, angle);
    if (fabs(once) < POLICY_PI) return once;
    return angle - 2 * POLICY_PI * floor((angle + POLICY_PI) / (2 * POLICY_PI));
}

static inline double policy_angle(int beam) {
    return POLICY_FIRST_ANGLE + beam * POLICY_SPACING;
}

/* Where a beam ends, from the body's centre. */
static inline PolicyPoint policy_hit(const double *row, int beam) {
    double range = row[POLICY_RANGES + beam];
    double ahead = range * POLICY_READ(POLICY_DIRECTIONS[beam][0]);
    double left = range * POLICY_READ(POLICY_DIRECTIONS[beam][1]);
    return policy_point(ahead + POLICY_LIDAR_X, left + POLICY_LIDAR_Y);
}

/* Some of the beams, in groups of neighbours. Only the nearest hit of each group counts. */
typedef struct {
    const int *beams; /* a table, with each group's in turn */
    int groups, group_size;
} PolicySector;

static inline PolicySector policy_sector(const int *beams, int groups, int group_size) {
    PolicySector sector = {beams, groups, group_size};
    return sector;
}

static inline PolicyPoint policy_group_hit(const double *row, PolicySector sector, int group) {
    const int *beams = sector.beams + group * sector.group_size;
    int nearest = POLICY_READ(beams[0]);
    for (int i = 1; i < sector.group_size; i++) {
        int beam = POLICY_READ(beams[i]);
        if (row[POLICY_RANGES + beam] < row[POLICY_RANGES + nearest]) nearest = beam;
    }
    return policy_hit(row, nearest);
}

static inline double policy_distance(const double *row, int beam) {
    return POLICY_CENTRED ? row[POLICY_RANGES + beam] : policy_length(policy_hit(row, beam));
}

static inline int policy_nearest_beam(const double *row, PolicySector sector) {
    int nearest = POLICY_READ(sector.beams[0]);
    for (int i = 1; i < sector.groups * sector.group_size; i++) {
        int beam = POLICY_READ(sector.beams[i]);
        if (policy_distance(row, beam) < policy_distance(row, nearest)) nearest = beam;
    }
    return nearest;
}

/* The shortest range in a sector, from the robot's centre. */
static inline double policy_nearest(const double *row, PolicySector sector) {
    return policy_distance(row, policy_nearest_beam(row, sector));
}

/* The direction of the nearest hit in a sector, from the robot's centre. */
static inline double policy_nearest_bearing(const double *row, PolicySector sector) {
    int beam = policy_nearest_beam(row, sector);
    PolicyPoint hit = policy_hit(row, beam);
    return POLICY_CENTRED ? policy_angle(beam) : atan2(hit.left, hit.ahead);
}

/* How far a disc can slide from a place in one direction, before it meets a hit. */
static inline double policy_free_travel(
    const double *row, PolicySector sector, PolicyPoint place, double way, double radius
) {
    double least = POLICY_INFINITY;
    PolicyPoint along = policy_point(cos(way), sin(way));
    for (int i = 0; i < sector.groups; i++) {
        PolicyPoint hit = policy_seen_along(policy_group_hit(row, sector, i), place, along);
        double spare = radius * radius - hit.left * hit.left;
        int in_the_way = spare > 0 && hit.ahead > POLICY_ROUNDING;
        least = fmin(least, in_the_way ? hit.ahead - sqrt(spare) : POLICY_RANGE);
    }
    return least;
}

/* How far the body and a margin can slide in one direction. */
static inline double policy_travel(
    const double *row, PolicySector sector, double towards, double margin
) {
    return policy_free_travel(row, sector, policy_point(0, 0), towards, POLICY_RADIUS + margin);
}

/* The same towards the goal, or 0 if no beam looks that way. */
static inline double policy_goal_travel(const double *row, PolicySector sector, double margin) {
    double bearing = row[POLICY_GOAL_BEARING], widest = policy_angle(POLICY_BEAMS - 1) - 0.3;
    return policy_travel(row, sector, bearing, margin) * (fabs(bearing) < widest);
}

/* The distance, or the angle, that it takes to come to rest. */
static inline double policy_braking(double speed, double acceleration) {
    return speed * fabs(speed) / (2 * acceleration);
}

/* Follows a command for some time. Changes the speed, and returns the distance that it covers. */
static inline double policy_ramp(double *speed, double wanted, double time, double acceleration) {
    double most = acceleration * time, change = policy_clip(wanted - *speed, -most, most);
    *speed += change;
    return *speed * time - policy_braking(change, acceleration);
}

/* The same for the speed ahead: first it brakes, as far as a standstill, and then it speeds up. */
static inline double policy_follow(double *speed, double wanted, double time) {
    double braked = 0;
    if (POLICY_DECELERATION != POLICY_ACCELERATION) {
        double slowest = policy_clip(wanted, fmin(*speed, 0), fmax(*speed, 0));
        double taken = fmin(fabs(slowest - *speed) / POLICY_DECELERATION, time);
        braked = policy_ramp(speed, slowest, taken, POLICY_DECELERATION);
        time -= taken;
    }
    return braked + policy_ramp(speed, wanted, time, POLICY_ACCELERATION);
}

/* The robot when the next command reaches it, in its present frame. */
typedef struct {
    PolicyPoint place;
    double heading, speed, turn_rate;
} PolicyOutlook;

static inline PolicyOutlook policy_outlook(const double *row) {
    PolicyOutlook then = {{0, 0}, 0, row[POLICY_SPEED], row[POLICY_TURN_RATE]};
    const double *turn_rates = row + POLICY_COLUMNS - POLICY_PENDING_STEPS;
    const double *speeds = turn_rates - POLICY_PENDING_STEPS;
    for (int i = POLICY_PENDING_STEPS - 1; i >= 0; i--) {
        double distance = policy_follow(&then.speed, speeds[i], POLICY_TICK);
        double turn =
            policy_ramp(&then.turn_rate, turn_rates[i], POLICY_TICK, POLICY_TURN_ACCELERATION);
        then.place.ahead += distance * cos(then.heading + turn / 2);
        then.place.left += distance * sin(then.heading + turn / 2);
        then.heading += turn;
    }
    return then;
}

/* The speed, once the commands on their way have arrived. */
static inline double policy_coming_speed(const double *row) {
    return policy_outlook(row).speed;
}

/* The goal's bearing then, and once the robot has stopped turning. */
static inline double policy_coming_bearing(const double *row) {
    PolicyOutlook then = policy_outlook(row);
    double distance = row[POLICY_GOAL_DISTANCE], bearing = row[POLICY_GOAL_BEARING];
    double ahead = distance * cos(bearing) - then.place.ahead;
    double left = distance * sin(bearing) - then.place.left;
    double turn = policy_braking(then.turn_rate, POLICY_TURN_ACCELERATION);
    return policy_wrapped(atan2(left, ahead) - then.heading - turn);
}

/* The travel that would be left, if the robot drove one more step at `speed` and then braked. */
static inline double policy_room(
    const double *row, PolicySector sector, double towards, double margin, double speed,
    double swerve
) {
    PolicyOutlook then = policy_outlook(row);
    double way = towards + then.heading + policy_braking(then.turn_rate, POLICY_TURN_ACCELERATION);
    double distance = policy_follow(&then.speed, speed, POLICY_TICK);
    double stopping = policy_braking(then.speed, POLICY_DECELERATION);
    double radius = POLICY_RADIUS + margin + stopping * fmin(swerve * then.speed, 0.5);
    return policy_free_travel(row, sector, then.place, way, radius) - distance - stopping;
}

/* How far the footprint can follow a circle, beyond what it takes to stop. The ground that it
   sweeps is cut into lanes, and `lanes` says how far along each one its front and middle are.
   `inmost` is the first lane's distance outside the circle. */
static inline double policy_arc(
    const double *row, PolicySector sector, double sense, double side, double radius,
    double inmost, double width, const double lanes[][2]
) {
    PolicyOutlook then = policy_outlook(row);
    double least = POLICY_INFINITY;
    PolicyPoint heading = policy_point(cos(then.heading), sin(then.heading));
    for (int i = 0; i < sector.groups; i++) {
        PolicyPoint hit = policy_seen_along(policy_group_hit(row, sector, i), then.place, heading);
        double ahead = sense * hit.ahead, inwards = side * hit.left, outwards = radius - inwards;
        double along = radius * atan2(ahead, outwards);
        /* This is hypot - radius, in a form that keeps its digits when the circle is vast. */
        double across = ahead * ahead - inwards * (radius + outwards);
        across /= hypot(ahead, outwards) + radius;
        int lane = (int)policy_clip((across - inmost) / width + 1, 0, POLICY_LANES + 1);
        double front = POLICY_READ(lanes[lane][0]), middle = POLICY_READ(lanes[lane][1]);
        least = fmin(least, along > middle ? along - front : POLICY_RANGE);
    }
    return least - policy_braking(fmax(sense * then.speed, 0), POLICY_DECELERATION);
}

static inline double policy_length(PolicyPoint point) {
    return hypot(point.ahead, point.left);
}

/* Where a mover will come nearest, if the robot slides one way at a steady speed. */
static inline PolicyPoint policy_encounter(
    const double *row, double towards, double speed, double horizon
) {
    PolicyPoint nearest = {POLICY_INFINITY, 0};
    for (int i = 0; i < POLICY_MOVER_COUNT; i++) {
        const double *track = row + POLICY_MOVERS + 4 * i;
        double x = track[2] - speed * cos(towards), y = track[3] - speed * sin(towards);
        double soonest = -(track[0] * x + track[1] * y) / fmax(x * x + y * y, 1e-9);
        double time = policy_clip(soonest, 0.1 * horizon, horizon);
        PolicyPoint place = {track[0] + x * time, track[1] + y * time};
        if (policy_length(place) < policy_length(nearest)) nearest = place;
    }
    return nearest;
}

/* Where a mover will come nearest, if the robot stops turning and changes to `speed`. */
static inline PolicyPoint policy_passing(const double *row, double speed, double horizon) {
    PolicyPoint nearest = {POLICY_INFINITY, 0};
    double turn = policy_braking(row[POLICY_TURN_RATE], POLICY_TURN_ACCELERATION);
    for (int i = 0; i < POLICY_MOVER_COUNT; i++) {
        const double *track = row + POLICY_MOVERS + 4 * i;
        for (size_t n = 0; n < sizeof POLICY_MOMENTS / sizeof *POLICY_MOMENTS; n++) {
            double time = horizon * POLICY_READ(POLICY_MOMENTS[n]), now = row[POLICY_SPEED];
            PolicyPoint place = {track[0] + track[2] * time, track[1] + track[3] * time};
            place = policy_seen_from(place, policy_point(0, 0), turn);
            place.ahead -= policy_follow(&now, speed, time);
            if (policy_length(place) < policy_length(nearest)) nearest = place;
        }
    }
    return nearest;
}

/* The cell of the floor grid that the robot's centre is in. Row 0 is at the top. */
static inline double policy_floor_cell(
    const double *row, double left, double top, double cell, int rows, int columns
) {
    double down = floor(policy_clip((top - row[POLICY_Y]) / cell, 0, rows - 1));
    return down * columns + floor(policy_clip((row[POLICY_X] - left) / cell, 0, columns - 1));
}
