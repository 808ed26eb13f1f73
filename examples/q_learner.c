/* Q-learning in C, on any scene with table states. It needs no library: it speaks plain lines.
 *
 *     cc -o q_learner q_learner.c
 *     robosim serve --lines tcp://127.0.0.1:5556
 *     ./q_learner cliff tcp://127.0.0.1:5556
 *
 * Given only an address, it joins a contest: robosim contest cliff program:./q_learner --out results
 */
#define _POSIX_C_SOURCE 200809L
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double ALPHA = 0.5, GAMMA = 0.95, EPSILON = 0.1;
static const int TRAINING_STEPS = 10000, TEST_STEPS = 500; /* outside a contest */

static int service, actions;
static FILE *replies;
static char *reply;

/* Send a request, and read its reply. A refusal ends the program. */
static void ask(const char *format, ...) {
  static size_t size;
  va_list values;
  va_start(values, format);
  vdprintf(service, format, values);
  va_end(values);
  if (getline(&reply, &size, replies) < 0) exit(1);
  if (strstr(reply, "\"ok\":false")) {
    fputs(reply, stderr);
    exit(strstr(reply, "\"code\":\"finished\"") ? 0 : 1);
  }
}

/* Return the text of a field's first value, or "" if the reply has no such field. */
static const char *field(const char *name) {
  char key[32];
  const int length = snprintf(key, sizeof key, "\"%s\":", name);
  const char *found = strstr(reply, key);
  return found ? found + length + strspn(found + length, "[\"") : "";
}

/* Return the best of the allowed actions, or with `explore` any of them. Ties break at random.
 * `flags` is the text of a row such as true,false,true], or "" if all are allowed. */
static int choose(const double *values, const char *flags, int explore) {
  int best = -1, ties = 0;
  for (int action = 0; action < actions; action++) {
    const int allowed = *flags != 'f';
    if (*flags) flags += strcspn(flags, ",]") + 1;
    if (!allowed) continue;
    if (best < 0 || (!explore && values[action] > values[best])) best = action, ties = 1;
    else if ((explore || values[action] == values[best]) && rand() % ++ties == 0) best = action;
  }
  return best;
}

int main(int count, char **arguments) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  char host[16], world[64];
  int port;
  if (count < 2 || sscanf(arguments[count - 1], "tcp://%15[0-9.]:%d", host, &port) != 2) {
    fputs("usage: q_learner [SCENE] tcp://127.0.0.1:PORT\n", stderr);
    return 2;
  }
  inet_pton(AF_INET, host, &address.sin_addr);
  address.sin_port = htons(port);
  service = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(service, (struct sockaddr *)&address, sizeof address)) {
    perror(arguments[count - 1]);
    return 1;
  }
  replies = fdopen(service, "r");

  const int contest = count == 2;
  if (contest) ask("{\"op\": \"join\"}\n");
  else ask("{\"op\": \"open\", \"scene\": \"%s\", \"train\": true}\n", arguments[1]);
  sscanf(field("world"), "%63[^\"]", world);
  actions = atoi(field("actions"));
  double (*q)[actions] = calloc(atoi(field("states")), sizeof *q);

  ask("{\"op\": \"reset\", \"world\": \"%s\"}\n", world);
  for (int step = 0; contest || step < TRAINING_STEPS + TEST_STEPS; step++) {
    const int testing = contest ? *field("testing") == 't' : step >= TRAINING_STEPS;
    const int state = atoi(field("state"));
    const int action = choose(q[state], field("allowed"), !testing && rand() < EPSILON * RAND_MAX);
    do ask("{\"op\": \"step\", \"world\": \"%s\", \"action\": %d}\n", world, action);
    while (*field("waiting") == 't');

    if (!testing) {
      const double *next = q[atoi(field("final_state"))];
      double target = atof(field("reward"));
      if (*field("terminated") != 't') target += GAMMA * next[choose(next, field("final_allowed"), 0)];
      q[state][action] += ALPHA * (target - q[state][action]);
    } else if (atoi(field("outcome"))) {
      printf("return %g\n", atof(field("score")));
    }
  }
  return 0;
}
