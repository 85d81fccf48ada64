package pace

import (
	"math"
	"time"
)

const (
	// Loss is judged over at least the first number of datagrams and at most the second.
	fewestJudged = 24
	mostJudged   = 200
	// testLength is how many datagrams show whether a cut made loss go away.
	testLength = 40
	// excessLoss is how far loss may exceed the path's own before it counts as congestion.
	excessLoss = 0.03
	// WorstAmbient is the most loss that is ever put down to the path.
	WorstAmbient = 0.36
	// ceilingScale is in bytes a second: 1 MB/s at 10% loss, 250 KB/s at 20%.
	ceilingScale = 10_000
)

// lossGauge tells the loss that the sender causes from the path's own.
type lossGauge struct {
	ambient      float64
	judged, lost int

	testing    bool
	testedLoss float64
	beforeTest float64
}

// ceiling falls as ambient loss rises. Without it, many flows behind one policer
// would each take the others' loss for the path's, and push on.
func (g *lossGauge) ceiling() float64 {
	return ceilingScale / max(g.ambient*g.ambient, 1e-9)
}

// tolerated adds to the ambient loss what chance explains in a sample this small.
func (g *lossGauge) tolerated() float64 {
	p := max(g.ambient, excessLoss)
	return g.ambient + excessLoss + 2.5*math.Sqrt(p*(1-p)/float64(g.judged))
}

func (c *Controller) judgeLoss(now, sentAt time.Duration, lost bool) {
	g := &c.loss
	if sentAt < c.cutAt {
		return
	}
	g.judged++
	if lost {
		g.lost++
	}
	if g.judged < fewestJudged {
		return
	}
	share := float64(g.lost) / float64(g.judged)
	switch {
	case g.testing:
		if g.judged < testLength {
			return
		}
		c.concludeTest(now, share)
	case lost && (c.busy || c.heldBack) && share > g.tolerated():
		g.testing, g.testedLoss, g.beforeTest = true, share, c.window
		c.cutBelowDelivered(now, share)
	case g.judged < mostJudged:
		return
	case share > WorstAmbient:
		c.slowStart = false
		c.cut(now, 0.5)
	default:
		g.ambient += (share - g.ambient) / 4
	}
	g.judged, g.lost = 0, 0
}

func (c *Controller) cutBelowDelivered(now time.Duration, share float64) {
	factor := 0.75 * max(1-share, 0.25)
	if c.slowStart {
		factor *= 0.5 // the window has doubled since these datagrams left
	}
	c.cut(now, factor)
}

func (c *Controller) concludeTest(now time.Duration, share float64) {
	g := &c.loss
	if share > WorstAmbient {
		c.slowStart = false
		g.testedLoss, g.beforeTest = share, c.window
		c.cutBelowDelivered(now, share)
		return
	}
	g.testing, g.ambient = false, share
	if share < g.testedLoss/3 {
		c.slowStart = false
		return
	}
	// The loss stayed, so the cut bought nothing.
	c.setWindow(max(c.window, g.beforeTest*(1-share)))
}
