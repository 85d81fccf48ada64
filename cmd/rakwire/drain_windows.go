package main

import "os"

// notifyOfDrainSignal does nothing, as Windows has no signal to spare.
func notifyOfDrainSignal(chan<- os.Signal) {}
