/* A state is x, v, the pole's angle from upright, and its speed. */
static inline double policy_within_a_turn(double angle) {
    return angle - 2 * POLICY_PI * floor((angle + POLICY_PI) / (2 * POLICY_PI));
}

/* Moves a state on by the learned model, in which each acceleration is a weighted sum of features. */
static inline void policy_predict(double *state, double drive, double seconds) {
    double v = policy_clip(state[1] / POLICY_TYPICAL_V, -POLICY_MOST_SPEED, POLICY_MOST_SPEED);
    double w = policy_clip(state[3] / POLICY_TYPICAL_W, -POLICY_MOST_SPEED, POLICY_MOST_SPEED);
    double even[] = {1, v * v, v * w, w * w, w * drive};
    double odd[] = {drive, v, w, policy_clip(v / POLICY_CREEP, -1, 1),
                    policy_clip(w / POLICY_CREEP, -1, 1)};
    int terms = sizeof even / sizeof *even, cosines = terms * (POLICY_HARMONICS - 1);
    for (int k = 0; k < POLICY_HARMONICS; k++) {
        double sine = sin(k * state[2]), cosine = cos(k * state[2]);
        for (int row = 0; row < 2; row++) {
            for (int term = 0; term < terms; term++) {
                int first = term * (POLICY_HARMONICS - 1) + k - 1;
                int second = cosines + term * POLICY_HARMONICS + k;
                double sum = POLICY_READ(POLICY_WEIGHTS[row][second]) * odd[term] * cosine;
                if (k) sum += POLICY_READ(POLICY_WEIGHTS[row][first]) * even[term] * sine;
                state[2 * row + 1] += seconds * sum;
            }
        }
    }
    state[0] += seconds * state[1];
    state[2] = policy_within_a_turn(state[2] + seconds * state[3]);
}

/* Takes in the readings: both positions, and then both speeds if they are measured. If they are
   not, it predicts with the model, and corrects by the error in each position. */
static inline void policy_track(Policy *policy, const double *readings) {
    double *state = policy->state, angle = policy_within_a_turn(readings[1] - POLICY_ZERO);
    if (POLICY_FEATURES == 4 || policy->step == 0) {
        state[0] = readings[0], state[2] = angle;
        for (int i = 2; i < POLICY_FEATURES; i++) state[2 * i - 3] = readings[i];
        return;
    }
    const double *last = policy->drives + POLICY_DRIVES - 2;
    policy_predict(state, (1 - POLICY_LATE) * last[0] + POLICY_LATE * last[1], POLICY_DT);
    double errors[] = {readings[0] - state[0], policy_within_a_turn(angle - state[2])};
    for (int i = 0; i < 2; i++) {
        state[2 * i] += POLICY_ALPHA * errors[i];
        state[2 * i + 1] += POLICY_BETA * errors[i] / POLICY_DT;
    }
    state[2] = policy_within_a_turn(state[2]);
}

/* Interpolates between the 16 nodes around a state. The table holds the first half of the nodes,
   and the rest are their mirror images. */
static inline double policy_drive_at(const double *state) {
    int lower[4];
    double share[4], drive = 0;
    for (int i = 0; i < 4; i++) {
        lower[i] = (int)policy_clip(policy_bin(i, state[i]) - 1, 0, policy_edge_count(i) - 2);
        double node = policy_edge(i, lower[i]), next_node = policy_edge(i, lower[i] + 1);
        share[i] = policy_clip((state[i] - node) / (next_node - node), 0, 1);
    }
    for (int corner = 0; corner < 16; corner++) {
        long node = 0;
        double weight = POLICY_TABLE_UNIT;
        for (int i = 0; i < 4; i++) {
            int upper = corner >> i & 1;
            node = node * policy_edge_count(i) + lower[i] + upper;
            weight *= upper ? share[i] : 1 - share[i];
        }
        long image = POLICY_NODES - 1L - node;
        if (node < image) drive += weight * POLICY_READ(POLICY_TABLE[node]);
        if (image < node) drive -= weight * POLICY_READ(POLICY_TABLE[image]);
    }
    return policy_clip(drive, -1, 1);
}

/* Reads the table at the state that the command will meet, once those before it have had their
   effect, and steps over the motor's dead zone. */
static inline int policy_planned(Policy *policy, const double *readings) {
    double state[4], *drives = policy->drives;
    policy_track(policy, readings);
    memcpy(state, policy->state, sizeof state);
    policy_predict(state, drives[POLICY_DRIVES - 2], POLICY_LATE * POLICY_DT);
    for (int i = POLICY_DRIVES - 3; i >= 0; i--) policy_predict(state, drives[i], POLICY_DT);
    double drive = policy_drive_at(state), live = 1 - POLICY_DEAD_ZONE;
    double share = drive * live + POLICY_DEAD_ZONE * policy_clip(drive / POLICY_FAINT_DRIVE, -1, 1);
    share = floor(share * POLICY_COMMAND_LEVELS + 0.5) / POLICY_COMMAND_LEVELS;
    policy->command[0] = share * POLICY_FULL_COMMAND;
    memmove(drives + 1, drives, (POLICY_DRIVES - 1) * sizeof *drives);
    drives[0] = (share - policy_clip(share, -POLICY_DEAD_ZONE, POLICY_DEAD_ZONE)) / live;
    return -1;
}
