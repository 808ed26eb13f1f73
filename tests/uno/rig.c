/* An Arduino Uno in simavr, with a cart-pole on the pins that robosim's sketch uses.

   Usage: rig PROGRAM.bin [NAME=VALUE]...   The chip's serial port is our input and output.

   The chip's time stands still while it waits for the host, so a busy computer misses no tick.
   When the host has gone, it runs on for a second. Each change of the motor's drive is logged to
   standard error: the time, the time since the host's last line, the drive, x and theta. */
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIND = 0x29, DDRB = 0x24, PORTB = 0x25, TCCR1A = 0x80, OCR1AL = 0x88, COM1A1 = 0x80 };
enum { HERTZ = 16000000, CYCLES = 160 }; /* the rig moves once in so many cycles */

/* In kg, m, N, N s/m and 1/s. The pole is a uniform rod. */
static const double CART = 0.6, POLE = 0.08, LENGTH = 0.4, GRAVITY = 9.81;
static const double FORCE = 10, BACK_EMF = 5, FRICTION = 0.3, DAMPING = 0.1;
static const double CART_COUNTS = 20000, POLE_COUNTS = 2400;
static const double LATENCY = 0.001; /* seconds from an answer's end to the next line's start */

static double end_stops = 0.55; /* metres from the middle */
static double hand = 1;         /* 1: a person does as the comments ask; 0: only steadies the pole */
static double stride = 1;       /* counts that an encoder's signals move at once; 2 skips one */

static avr_t *avr;
static double x, v, theta = M_PI, omega;
static long cart_count, pole_count;
static int helping, stopping, answered = 1;
static double heard_at, answered_at = 0.01, gone_at = INFINITY;

static double now(void) { return (double)avr->cycle / HERTZ; }

/* The mean of the PWM pin, with the direction pin's sign. */
static double drive(void) {
    uint8_t *data = avr->data;
    double duty = data[TCCR1A] & COM1A1 ? data[OCR1AL] / 255.0 : data[PORTB] >> 1 & 1;
    if (!(data[DDRB] & 2)) return 0;
    return data[PORTB] & 1 ? duty : -duty;
}

static void set_pin(int pin, int level) {
    if ((avr->data[PIND] >> pin & 1) == level) return;
    avr_irq_t *irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin);
    irq->value = !level; /* simavr drops a level that it believes the pin to have */
    avr_raise_irq(irq, level);
}

static void turn_encoder(int first_pin, long *count, double wanted) {
    if (fabs(wanted - *count) > stride - 0.4) *count += wanted > *count ? stride : -stride;
    int gray = (*count & 3) ^ (*count & 3) >> 1;
    set_pin(first_pin, gray & 1);
    set_pin(first_pin + 1, gray >> 1);
}

static avr_cycle_count_t move(avr_t *avr, avr_cycle_count_t when, void *unused) {
    double u = drive(), dt = (double)CYCLES / HERTZ, s = sin(theta), c = cos(theta);
    double force = FORCE * u - BACK_EMF * v - FRICTION * fmax(-1, fmin(1, v / 0.002));
    if (helping && hand) force -= 60 * x + 30 * v;
    double from_pole = POLE * s * (LENGTH / 2 * omega * omega - 0.75 * GRAVITY * c);
    double a = (force + from_pole) / (CART + POLE * (1 - 0.75 * c * c));
    double alpha = 1.5 / LENGTH * (GRAVITY * s - a * c) - (helping ? 6 : DAMPING) * omega;
    x += dt * (v += dt * a);
    theta += dt * (omega += dt * alpha);

    turn_encoder(2, &cart_count, x * CART_COUNTS);
    turn_encoder(4, &pole_count, (theta - M_PI) / (2 * M_PI) * POLE_COUNTS);
    set_pin(7, fabs(x) > end_stops);
    return when + CYCLES;
}

static void from_chip(avr_irq_t *irq, uint32_t letter, void *unused) {
    static char line[200];
    static int length;
    line[length++] = letter;
    if (letter != '\n') return;
    if (write(1, line, length) < 0) gone_at = fmin(gone_at, now());
    helping = line[0] == '#';
    if (!helping && (!stopping || line[0] == 'o')) answered = 1, answered_at = now();
    length = 0;
}

/* Pass on a line. The host is waited for if it is its turn, and may also speak out of turn. */
static void from_host(void) {
    struct pollfd input = {0, POLLIN};
    if (answered ? now() < answered_at + LATENCY : poll(&input, 1, 0) == 0) return;
    avr_irq_t *port = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT);
    int length = 0;
    for (unsigned char letter = 0; letter != '\n'; length++) {
        if (read(0, &letter, 1) != 1) {
            gone_at = now();
            return;
        }
        if (length == 2) stopping = letter == 'o'; /* so the last answer will be ok */
        avr_raise_irq(port, letter);
    }
    if (length > 2) answered = 0, heard_at = now(); /* an empty line gets no answer */
}

static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

int main(int count, char **arguments) {
    for (int i = 2; i < count; i++) {
        sscanf(arguments[i], "end_stops=%lf", &end_stops);
        sscanf(arguments[i], "hand=%lf", &hand);
        sscanf(arguments[i], "stride=%lf", &stride);
    }
    signal(SIGPIPE, SIG_IGN);
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr->frequency = HERTZ;
    avr->sleep = skip_sleep;
    avr->codeend = fread(avr->flash, 1, avr->flashend + 1, fopen(arguments[1], "rb"));
    for (int pin = 0; pin < 2; pin++) /* or simavr looks at pins 2 and 3 in every cycle */
        avr_extint_set_strict_lvl_trig(avr, pin, 0);
    uint32_t no_flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_irq_t *output = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT);
    avr_irq_register_notify(output, from_chip, NULL);
    avr_cycle_timer_register(avr, CYCLES, move, NULL);

    for (double logged = 0; now() < gone_at + 1;) {
        for (avr_cycle_count_t until = avr->cycle + HERTZ / 2000; avr->cycle < until;) {
            int state = avr_run(avr);
            if (state != cpu_Running && state != cpu_Sleeping) return 1;
        }
        if (drive() != logged) {
            logged = drive();
            fprintf(stderr, "%f %f %f %f %f\n", now(), now() - heard_at, logged, x, theta);
        }
        if (gone_at == INFINITY) from_host();
    }
    return 0;
}
