# Which input gives which command. Copy this file and name the copy in `bindings:`.
# A binding is a command line, or has press, double and hold; `idle` replaces them between takes.

keys:  # for `robot-annotate keys`, and the live page
  b: &pedal  # what most USB pedals send; it runs a whole session alone
    press: next
    double: stop success
    hold: stop failure
    idle: {press: start, double: undo, hold: discard}
  space: {press: stop, idle: {press: start}}
  y: {press: stop success, idle: {press: outcome success}}
  n: {press: stop failure, idle: {press: outcome failure}}
  enter: {press: next, idle: {press: confirm}}
  d: discard
  u: undo
  f: flag review
  v: talk
  1: action approach
  2: action grasp
  3: action transport
  4: action place
  5: action release

buttons:  # for the joystick node
  0: *pedal
  1: undo
  2: flag review
  3: confirm
