/* Runs a program on simavr's ATmega328P, the chip of an Arduino Uno.

   Three spare registers join it to the world. Reading GPIOR1 takes a byte of our input, and writing
   GPIOR2 prints one. The program sets GPIOR0 to 1 while it is to be timed. At the end of the input,
   we report the most cycles that were timed at once, and the most bytes that the stack held. */
#include <simavr/sim_avr.h>
#include <simavr/sim_io.h>
#include <stdio.h>
#include <stdlib.h>

enum { GPIOR0 = 0x3e, GPIOR1 = 0x4a, GPIOR2 = 0x4b, OUT = 0xfe0f, TO_SPL = 0xbe0d, TO_SPH = 0xbe0e };

static unsigned long long started, most_cycles;
static int most_stack;

static uint8_t input(avr_t *avr, avr_io_addr_t address, void *unused) {
    int byte = getchar();
    if (byte != EOF) return byte;
    fprintf(stderr, "%llu %d\n", most_cycles, most_stack);
    exit(0);
}

static void output(avr_t *avr, avr_io_addr_t address, uint8_t byte, void *unused) {
    putchar(byte);
}

static void stopwatch(avr_t *avr, avr_io_addr_t address, uint8_t running, void *unused) {
    if (running) started = avr->cycle;
    else if (avr->cycle - started > most_cycles) most_cycles = avr->cycle - started;
}

int main(int count, char **arguments) {
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr->codeend = fread(avr->flash, 1, avr->flashend + 1, fopen(arguments[1], "rb"));
    avr_register_io_write(avr, GPIOR0, stopwatch, NULL);
    avr_register_io_read(avr, GPIOR1, input, NULL);
    avr_register_io_write(avr, GPIOR2, output, NULL);
    int half_moved = 0; /* the stack pointer is written a byte at a time, the high one first */
    do {
        int instruction = (avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8) & OUT;
        int stack = avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8);
        if (!half_moved && stack > most_stack) most_stack = stack;
        if (instruction == TO_SPH || instruction == TO_SPL) half_moved = instruction == TO_SPH;
    } while (avr_run(avr) == cpu_Running);
    return 1;
}
