#define POLICY_PI 3.141592653589793

#define POLICY_INFINITY ((double)INFINITY)

/* Less than this is a rounding error. A `double` has only 32 bits on an AVR. */
#define POLICY_ROUNDING (sizeof(double) < 8 ? 1e-6 : 1e-9)

/* An AVR, such as an Arduino Uno's, has little RAM. Tables and messages stay in its flash memory,
   which an ordinary pointer cannot reach, so each entry or message is copied out when needed. */
#ifdef __AVR__
extern char __heap_start; /* the end of the variables, towards which the stack grows */
#define POLICY_NOT_INLINE __attribute__((noinline))
#define POLICY_FLASH PROGMEM
#define POLICY_READ(entry) __extension__({ \
    __typeof__((entry) + 0) copy = 0; \
    memcpy_P(&copy, &(entry), sizeof(entry)); \
    copy; \
})
#define POLICY_TEXT(text) policy_text(PSTR(text))
static inline const char *policy_text(const char *text) {
    static char latest[64];
    strlcpy_P(latest, text, sizeof latest);
    return latest;
}
#else
#define POLICY_NOT_INLINE
#define POLICY_FLASH
#define POLICY_READ(entry) (entry)
#define POLICY_TEXT(text) (text)
#endif

/* Something that a lidar saw, from where that is now. A distance of 0 is no thing. */
typedef struct {
    double distance, direction;
} PolicyThing;

/* One for each robot. */
typedef struct {
    double command[POLICY_COMMAND_SIZE]; /* the latest */
    double row[POLICY_COLUMNS]; /* the observation, and then the commands still on their way */
    int taken[POLICY_MEMORY]; /* the latest actions, the latest first */
    unsigned long step;
    uint32_t random;
#if POLICY_DRIVES
    double state[4]; /* a pendulum's, as it is estimated */
    double drives[POLICY_DRIVES]; /* those that may still be on their way, the latest first */
#endif
#if POLICY_SECTORS
    PolicyThing things[POLICY_SECTORS]; /* the nearest that its lidar saw in each sector */
    double leeway; /* metres that it may yet drive with no echo at all */
#endif
} Policy;

/* Call this before each episode. */
static inline void policy_reset(Policy *policy) {
    memset(policy, 0, sizeof *policy);
    for (int i = 0; i < POLICY_MEMORY; i++) policy->taken[i] = -1;
}

static inline void policy_remember(Policy *policy, int action) {
    for (int i = POLICY_MEMORY - 1; i > 0; i--) policy->taken[i] = policy->taken[i - 1];
    policy->taken[0] = action;
    policy->step++;
    for (int n = 0; n < POLICY_COMMAND_SIZE && POLICY_DELAY > 0; n++) {
        double *pending = policy->row + POLICY_WIDTH + n * POLICY_DELAY;
        for (int i = POLICY_DELAY - 1; i > 0; i--) pending[i] = pending[i - 1];
        pending[0] = policy->command[n];
    }
}

/* Chooses for the observation in `row`. Returns -1 for a command with no number, or -2 for NaN. */
static inline int policy_choose(Policy *policy) {
    double features[POLICY_FEATURES];
    policy_measure(policy->row, features);
    memset(policy->command, 0, sizeof policy->command);
    for (int i = 0; i < POLICY_FEATURES; i++) {
        if (!isfinite(features[i])) return -2;
    }
    return policy_rule(policy, features);
}

/* Takes POLICY_WIDTH numbers, sets `command`, and returns the action's number.
   That is -1 where the rule gives commands itself, and -2, with a command of 0, for a NaN. */
static inline int policy_act(Policy *policy, const double *observation) {
    policy_observe(policy->row, observation);
    int action = policy_choose(policy);
    policy_remember(policy, action);
    return action;
}

static inline void policy_copy(double *row, const double *observation) {
    memcpy(row, observation, POLICY_WIDTH * sizeof *row);
}

/* As in ROS, inf is clear, -inf is too close, and NaN and 0 are lost. A lost reading takes the
   shortest of its close neighbours'. With none, something is taken to be touching the body. */
static inline void policy_mend(double *row, const double *observation) {
    const double *ranges = observation + POLICY_RANGES;
    policy_copy(row, observation);
    for (int beam = 0; beam < POLICY_BEAMS; beam++) {
        int reach = (isnan(ranges[beam]) || ranges[beam] == 0) ? POLICY_NEIGHBOURS : 0;
        double shortest = POLICY_INFINITY;
        for (int i = beam - reach; i <= beam + reach; i++) {
            if (i < 0 || i >= POLICY_BEAMS || isnan(ranges[i]) || ranges[i] == 0) continue;
            double range = ranges[i] < 0 ? POLICY_RADIUS : fmin(ranges[i], POLICY_RANGE);
            shortest = fmin(shortest, range);
        }
        row[POLICY_RANGES + beam] = isinf(shortest) ? POLICY_RADIUS : shortest;
    }
}

/* Bars what would undo a recent turn: a table would otherwise dither for ever. */
static inline int policy_no_undoing(const Policy *policy, int action) {
    for (int i = 0; i < POLICY_MASK_STEPS; i++) {
        int taken = policy->taken[i];
        for (int other = 0; other < POLICY_ACTIONS && taken >= 0; other++) {
            if (POLICY_READ(POLICY_ALLOWED_AFTER[taken][other])) continue;
            return POLICY_READ(POLICY_ALLOWED_AFTER[taken][action]);
        }
    }
    return 1;
}

/* Keeps to one action for some steps, while a column of the observation is far from 0. */
static inline int policy_holding(const Policy *policy, int action, int column, double beyond) {
    int held = policy->step % POLICY_MASK_STEPS > 0 && fabs(policy->row[column]) > beyond;
    return !held || policy->taken[0] < 0 || action == policy->taken[0];
}

static inline int policy_edge_count(int axis) {
    return POLICY_READ(POLICY_EDGE_COUNT[axis]);
}

static inline double policy_edge(int axis, int number) {
    int first = POLICY_READ(POLICY_FIRST_EDGE[axis]);
    return POLICY_READ(POLICY_EDGES[first + number]);
}

/* A value on an edge goes to the upper bin. */
static inline int policy_bin(int axis, double value) {
    int bin = 0;
    while (bin < policy_edge_count(axis) && policy_edge(axis, bin) <= value) bin++;
    return bin;
}

/* The table's row for a combination of bins. The last axis counts fastest. */
static inline long policy_state(const double *features, int tiling) {
    long state = tiling;
    for (int axis = 0; axis < POLICY_FEATURES; axis++) {
        state = state * (policy_edge_count(axis) + 1) + policy_bin(axis, features[axis]);
    }
    return state;
}

/* Tile coding: the row in one of several tilings, whose edges are displaced. */
static inline long policy_tile(const double *features, int tiling) {
    long tile = tiling;
    for (int axis = 0; axis < POLICY_FEATURES; axis++) {
        int count = policy_edge_count(axis), bin = policy_bin(axis, features[axis]);
        double shift = POLICY_READ(POLICY_SHIFTS[axis][tiling]);
        if (shift > 0 && bin < count) {
            int upper = bin ? bin : 1;
            double width = policy_edge(axis, upper) - policy_edge(axis, upper - 1);
            bin += policy_edge(axis, bin) - features[axis] <= shift * width;
        }
        tile = tile * (count + 1) + bin;
    }
    return tile;
}

/* Chooses the allowed action with the highest value. Ties are broken at random. */
static inline int policy_table(Policy *policy, const double *features) {
    double values[POLICY_ACTIONS] = {0}, best = -POLICY_INFINITY;
    for (int tiling = 0; tiling < POLICY_TILINGS; tiling++) {
        long row = policy_row(features, tiling);
        for (int i = 0; i < POLICY_ACTIONS; i++) values[i] += POLICY_READ(POLICY_VALUES[row][i]);
    }
    int equals = 0, action = 0;
    for (int i = 0; i < POLICY_ACTIONS; i++) {
        if (!policy_allowed(policy, i)) values[i] = -POLICY_INFINITY;
        best = fmax(best, values[i]);
    }
    for (int i = 0; i < POLICY_ACTIONS; i++) equals += values[i] == best;
    policy->random = (uint32_t)(1664525UL * policy->random + 1013904223UL);
    int skipped = (int)((uint64_t)policy->random * (uint64_t)equals >> 32);
    while (values[action] != best || skipped-- > 0) action++;
    for (int n = 0; n < POLICY_COMMAND_SIZE; n++) {
        policy->command[n] = POLICY_READ(POLICY_COMMANDS[action][n]);
    }
    return action;
}

/* An input lies between two peaks, so only the rules of those two sets fire. Their strengths, the
   products of their memberships, blend their conclusions. */
static inline int policy_fuzzy_rules(Policy *policy, const double *features) {
    int lower[POLICY_FEATURES];
    double share[POLICY_FEATURES]; /* the membership in the upper set */
    for (int i = 0; i < POLICY_FEATURES; i++) {
        int below = policy_bin(i, features[i]) - 1;
        lower[i] = (int)policy_clip(below, 0, policy_edge_count(i) - 2);
        double peak = policy_edge(i, lower[i]), next_peak = policy_edge(i, lower[i] + 1);
        share[i] = policy_clip((features[i] - peak) / (next_peak - peak), 0, 1);
    }
    for (long corner = 0; corner < 1L << POLICY_FEATURES; corner++) {
        long rule = 0;
        double strength = 1;
        for (int i = 0; i < POLICY_FEATURES; i++) {
            int upper = corner >> i & 1;
            rule = rule * policy_edge_count(i) + lower[i] + upper;
            strength *= upper ? share[i] : 1 - share[i];
        }
        int conclusion = POLICY_READ(POLICY_CONCLUSIONS[rule]);
        for (int n = 0; n < POLICY_COMMAND_SIZE; n++) {
            policy->command[n] += strength * POLICY_READ(POLICY_COMMANDS[conclusion][n]);
        }
    }
    return -1;
}

/* Each feature is one number of the command, within its limit. */
static inline int policy_feedback(Policy *policy, const double *features) {
    for (int n = 0; n < POLICY_COMMAND_SIZE; n++) {
        double limit = POLICY_READ(POLICY_LIMITS[n]);
        double wanted = policy_clip(features[n], -limit, limit);
        policy->command[n] = POLICY_BANG_BANG ? copysign(limit, wanted) : wanted;
    }
    return -1;
}

static inline double policy_clip(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}
