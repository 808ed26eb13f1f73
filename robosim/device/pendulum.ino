// A cart-pole or a rotary pendulum on an Arduino Uno, as a device for robosim.
// For a rotary pendulum, read "arm" for "cart", and radians for metres.
// It has been run only on an emulated Uno. Keep the motor's power switch within reach.
//
// The host sends a line at 115200 baud, and gets one back:
//   reset        waits for the cart to be in the middle and the pole to hang   418 0.00000 3.14159
//   step -0.25   drives at that share of full power, and waits for a tick      419 -0.00020 3.14159
//   stop         cuts the motor                                                ok
// A reading is the count of ticks, the cart's position, and the pole's angle from upright.
//
// Pins:
//   2, 3   the cart's encoder, A and B
//   4, 5   the pole's encoder, A and B
//   7      to ground through both end-stop switches, normally closed and in series
//   8, 9   the motor driver's direction and PWM. Put 10 kilohms from 9 to ground, since the pin
//          floats while the board starts.

#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

// Your rig. An encoder gives four counts for each of its lines. To reverse one, negate its counts.
const float CART_COUNTS = 60000;  // in a metre: here 2400 in a turn, of a pulley that moves 40 mm
const long POLE_COUNTS = 2400;    // in a turn
const int MOTOR_SIGN = 1;         // -1 reverses the motor
const float LIMIT = 0.45;         // metres from the middle: past the scene's, short of the switches
const int TICK_MS = 20;           // the scene's dt, in milliseconds
const float HOMING_DRIVE = 0;     // such as 0.25, to drive back to the middle; 0 waits for a hand

const int END_STOP_PIN = 7, DIRECTION_PIN = 8, PWM_PIN = 9;
const int WATCHDOG_MS = 90;         // of silence from the host, after which the motor is cut
const int STILL_MS = 2000;          // for which a rig must be still: longer than a whole swing
const int HOMING_MS = 5000;         // after which the drive to the middle is given up
const float MIDDLE = 0.1 * LIMIT;   // metres from the middle, within which an episode may start
const float HANGING = 0.05;         // radians from straight down, likewise
const byte MOST_SKIPS = 10;         // times in an episode that an encoder may skip a count

static_assert(2 * TICK_MS <= WATCHDOG_MS, "the watchdog must outlast a tick and its answer");

// ---- The encoders ----

volatile long cartCount, poleCount;
volatile byte skips;

// An encoder's two signals go 00, 01, 11, 10 one way, and backwards the other. This gives the move
// from an old pair to a new one, at 4 * old + new. If both have changed, a count was skipped.
const int8_t SKIP = 2;
const int8_t MOVES[16] = {0, 1, -1, SKIP, -1, 0, SKIP, 1, 1, SKIP, 0, -1, SKIP, -1, 1, 0};
byte oldSignals;

inline void follow(volatile long &count, byte oldPair, byte newPair) {
  int8_t move = MOVES[4 * oldPair + newPair];
  if (move == SKIP) skips++;
  else if (move != 0) count += move;
}

// Runs whenever one of pins 2 to 5 changes. digitalRead would be too slow for it.
ISR(PCINT2_vect) {
  byte signals = PIND >> 2 & 0b1111;
  follow(cartCount, oldSignals & 0b11, signals & 0b11);
  follow(poleCount, oldSignals >> 2, signals >> 2);
  oldSignals = signals;
}

// ---- The motor, the clock and the guards ----

volatile byte watchdog;          // milliseconds for which the motor may still run
volatile bool inEpisode;
const char *volatile fault = "send reset first";  // why a step is refused, or nullptr
volatile byte sinceTick;         // milliseconds
volatile bool ticked;
volatile unsigned long tickCount;
volatile long cartAtTick, poleAtTick;

void drive(float share) {
  watchdog = WATCHDOG_MS;
  digitalWrite(DIRECTION_PIN, share * MOTOR_SIGN > 0 ? HIGH : LOW);
  analogWrite(PWM_PIN, round(255 * fabs(share)));
}

void cutMotor() { digitalWrite(PWM_PIN, LOW); }

bool atEndStop() { return digitalRead(END_STOP_PIN) == HIGH; }  // a broken wire reads the same

void endEpisode(const char *reason) {
  cutMotor();
  inEpisode = false;
  fault = reason;
}

// Runs every millisecond, so the guards hold whatever the rest of the sketch is doing.
ISR(TIMER2_COMPA_vect) {
  wdt_reset();
  if (++sinceTick == TICK_MS) {
    sinceTick = 0;
    tickCount++;
    cartAtTick = cartCount;
    poleAtTick = poleCount;
    ticked = true;
  }
  bool tooFar = labs(cartCount) > long(LIMIT * fabs(CART_COUNTS));
  interrupts();  // the encoders must not wait for the rest
  if (inEpisode) {
    if (atEndStop()) endEpisode("an end stop is pressed, or its wire is broken");
    else if (tooFar) endEpisode("the cart is past the sketch's LIMIT");
    else if (skips > MOST_SKIPS) endEpisode("an encoder skips counts: it is too fast, or noisy");
  }
  if (watchdog > 0) watchdog--;
  if (watchdog == 0 || atEndStop()) cutMotor();
}

// ---- Readings ----

unsigned long tick;
float position;  // metres from the middle
float swing;     // radians from straight down, with whole turns

void readAtNextTick() {
  ticked = false;
  while (!ticked) sleep_mode();  // until any interrupt
  long cart, pole;
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {  // an interrupt could change a long while it is half read
    tick = tickCount;
    cart = cartAtTick;
    pole = poleAtTick;
  }
  position = cart / CART_COUNTS;
  swing = TWO_PI * pole / POLE_COUNTS;
}

void answer() {
  if (!inEpisode) {
    Serial.print(F("fault "));
    Serial.println(fault);
    return;
  }
  Serial.print(tick);
  Serial.print(' ');
  Serial.print(position, 5);
  Serial.print(' ');
  Serial.println(PI + swing, 5);
}

// ---- Going back to the start. Every wait ends early if the host sends another line. ----

bool zeroed;  // the encoders count only changes, so the first reset tells them where they are

// Waits until the rig has hardly moved for a time. Leaves the middle of the pole's sway in `swing`.
void waitUntilStill(int milliseconds, float sway) {
  float stood = INFINITY, least = 0, most = 0;
  for (int still = 0; still < milliseconds && !Serial.available(); still += TICK_MS) {
    readAtNextTick();
    least = min(least, swing);
    most = max(most, swing);
    if (fabs(position - stood) > MIDDLE / 4 || most - least > 2 * sway) {
      still = 0;
      stood = position;
      least = most = swing;
    }
  }
  swing = (least + most) / 2;
}

// The host is silent while it waits for a reset, so this one motion does not need to hear from it.
void driveToMiddle() {
  waitUntilStill(200, INFINITY);
  float farthest = fabs(position) + MIDDLE;  // past this, a sign is wrong
  for (int spent = 0; spent < HOMING_MS && !Serial.available(); spent += TICK_MS) {
    float before = position;
    readAtNextTick();
    if (fabs(position) < MIDDLE / 2 || fabs(position) > farthest || atEndStop()) break;
    float speed = (position - before) * 1000 / TICK_MS;
    float soon = position + 0.5 * speed;  // where it will be in half a second
    drive(soon > 0 ? -HOMING_DRIVE : HOMING_DRIVE);
  }
  cutMotor();
}

void moveZeros(float metres, float radians) {
  long cart = round(metres * CART_COUNTS), pole = round(radians / TWO_PI * POLE_COUNTS);
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    cartCount -= cart;
    poleCount -= pole;
  }
}

// Waits for the rig to be still, and returns what keeps it from starting, or nullptr.
const char *hindrance() {
  waitUntilStill(STILL_MS, HANGING);
  if (Serial.available()) return "";
  if (atEndStop()) return "An end stop is pressed, or pin 7 is not wired to ground.";
  if (!zeroed) {
    moveZeros(position, swing);
    zeroed = true;
    return nullptr;
  }
  float turns = TWO_PI * round(swing / TWO_PI);
  if (fabs(position) > MIDDLE) return "The cart is not in the middle yet.";
  if (fabs(swing - turns) > HANGING) return "Let the pole hang. If it does, check POLE_COUNTS.";
  moveZeros(0, turns);
  return nullptr;
}

void reset() {
  endEpisode("send reset first");
  if (zeroed && HOMING_DRIVE > 0) {
    driveToMiddle();
    Serial.println(F("# Steady the pole, and let it hang."));
  } else {
    Serial.println(F("# Put the cart in the middle, steady the pole, and let go."));
  }
  const char *said = nullptr;
  while (const char *reason = hindrance()) {
    if (Serial.available()) return;
    if (reason != said) {
      Serial.print(F("# "));
      Serial.println(reason);
    }
    said = reason;
  }
  skips = 0;
  inEpisode = true;
  readAtNextTick();
  answer();
}

// ---- The host's lines ----

void step(const char *number) {
  char *end;
  float share = strtod(number, &end);
  bool valid = end != number && *end == '\0' && fabs(share) <= 1;
  if (!valid) endEpisode("a step needs a number from -1 to 1");
  if (inEpisode) drive(share);
  if (!inEpisode) cutMotor();  // a guard may have ended the episode during the line above
  readAtNextTick();
  answer();
}

void obey(const char *line) {
  if (strncmp(line, "step ", 5) == 0) {
    step(line + 5);
  } else if (strcmp(line, "reset") == 0) {
    reset();
  } else if (strcmp(line, "stop") == 0) {
    cutMotor();
    Serial.println(F("ok"));
  } else if (line[0] != '\0' && line[0] != '#') {
    endEpisode("a line was not reset, step or stop");
    answer();
  }
}

void setup() {
  pinMode(PWM_PIN, OUTPUT);
  pinMode(DIRECTION_PIN, OUTPUT);
  TCCR1B = bit(CS11);  // PWM at 3.9 kHz, in place of Arduino's 490 Hz
  pinMode(END_STOP_PIN, INPUT_PULLUP);

  for (int pin = 2; pin <= 5; pin++) pinMode(pin, INPUT_PULLUP);
  oldSignals = PIND >> 2 & 0b1111;
  PCMSK2 = 0b111100;  // interrupt when one of those four pins changes
  PCICR = bit(PCIE2);

  TCCR2A = bit(WGM21);  // timer 2 counts to OCR2A, interrupts, and starts again
  TCCR2B = bit(CS22);   // at one count for 64 cycles
  OCR2A = F_CPU / 64 / 1000 - 1;
  TIMSK2 = bit(OCIE2A);
  wdt_enable(WDTO_30MS);  // if that interrupt ever stops, the chip restarts with the motor off

  Serial.begin(115200);
}

void loop() {
  static char line[40];
  static byte length;
  if (!Serial.available()) {
    sleep_mode();
    return;
  }
  char letter = Serial.read();
  if (letter == '\n') {
    line[length] = '\0';
    length = 0;
    obey(line);
  } else if (length == sizeof line - 1) {
    if (line[0] != '#') line[0] = '?';  // too long to be a command
  } else if (letter != '\r') {
    line[length++] = letter;
  }
}
