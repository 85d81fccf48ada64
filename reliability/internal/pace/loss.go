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
	// retestAfter judgements, heavy loss must show again that it is the path's own.
	retestAfter = 3
	// excessLoss is how far loss may exceed the path's own before it counts as congestion.
	excessLoss = 0.03
	// worstAmbient is the most loss that is ever put down to the path.
	worstAmbient = 0.36
	// Of losses in a row, only the first few count, unless the row lasts.
	longestRow = 3
	lastingRow = 250 * time.Millisecond
	// longOutage without one arrival is a path that was gone, and not a congested one.
	longOutage = time.Second
	// ceilingScale is in bytes a second: 1 MB/s at 10% loss, 250 KB/s at 20%.
	ceilingScale = 10_000
)

// lossGauge tells the loss that the sender causes from the path's own.
type lossGauge struct {
	ambient  float64
	untested int // judgements since ambient was last put to the test

	// The datagrams being judged.
	judged, lost int
	arrivedBytes int
	from, to     time.Duration // when they left

	row      int
	rowStart time.Duration
	// dark datagrams have been lost since the last arrived, and the first of them left at darkSince.
	dark      int
	darkSince time.Duration

	testing    bool
	testedLoss float64
	beforeTest float64
}

// ceiling falls as ambient loss rises. Without it, many flows behind one policer
// would each take the others' loss for the path's, and push on.
func (g *lossGauge) ceiling() float64 {
	return ceilingScale / max(g.ambient*g.ambient, 1e-9)
}

// briefOutage reports a loss that is only more of the same moment's. Radio links
// drop everything for a while, and the faster the sender, the more that is.
func (g *lossGauge) briefOutage(sentAt time.Duration, inRow bool) bool {
	if !inRow {
		g.row, g.rowStart = 0, sentAt
	}
	if g.dark++; g.dark == 1 {
		g.darkSince = sentAt
	}
	g.row++
	return g.row > longestRow && sentAt-g.rowStart < lastingRow
}

// endsOutage takes an arrival, and reports whether it is the first after a long outage.
func (g *lossGauge) endsOutage(sentAt time.Duration) bool {
	ends := g.dark >= fewestJudged && sentAt-g.darkSince >= longOutage
	g.dark = 0
	return ends
}

// exceeds reports more loss than chance explains, in a sample this small, on a path that loses expected.
func (g *lossGauge) exceeds(expected float64) bool {
	n := float64(g.judged)
	return float64(g.lost) > n*expected+2.5*math.Sqrt(n*expected*(1-expected))
}

func (g *lossGauge) add(sentAt time.Duration, arrivedBytes int) {
	if g.judged == 0 {
		g.lost, g.arrivedBytes, g.from, g.to = 0, 0, sentAt, sentAt
	}
	g.judged++
	if arrivedBytes == 0 {
		g.lost++
	}
	g.arrivedBytes += arrivedBytes
	g.from, g.to = min(g.from, sentAt), max(g.to, sentAt)
}

func (g *lossGauge) share() float64 { return float64(g.lost) / float64(g.judged) }

// judgeLoss takes the fate of a datagram: its size if it arrived, and 0 if not.
func (c *Controller) judgeLoss(now, sentAt time.Duration, arrivedBytes int) {
	g := &c.loss
	if sentAt < c.cutAt {
		return
	}
	g.add(sentAt, arrivedBytes)
	switch {
	case g.judged < fewestJudged, g.testing && g.judged < testLength:
		return
	case g.testing:
		c.concludeTest(now)
	case arrivedBytes == 0 && (c.busy || c.heldBack) && g.exceeds(g.ambient+excessLoss):
		c.startTest(now)
	case g.judged < mostJudged:
		return
	case g.exceeds(worstAmbient):
		c.slowStart = false
		c.cut(now, c.window/2)
	case c.busy && g.untested >= retestAfter && g.share() > 2*excessLoss:
		c.startTest(now)
	case g.share() < g.ambient || !c.busy: // a busy sender must test a rise, or a policer's loss would creep in
		g.ambient += (g.share() - g.ambient) / 4
		fallthrough
	default:
		g.untested++
	}
	g.judged = 0
}

// startTest slows down to well under what the path has just delivered.
func (c *Controller) startTest(now time.Duration) {
	g := &c.loss
	g.testing, g.testedLoss, g.beforeTest, g.untested = true, g.share(), c.window, 0
	delivered := float64(g.arrivedBytes) / max(g.to-g.from, shortestRound).Seconds()
	deepest := 0.4 // a few datagrams sent in a bad moment understate the path
	if c.slowStart || g.exceeds(0.75) {
		deepest = 0.1
	}
	rate := 0.75 * min(max(delivered, deepest*c.rate()), c.rate())
	c.cut(now, rate*c.round().Seconds()/c.gain())
}

func (c *Controller) concludeTest(now time.Duration) {
	g := &c.loss
	if g.exceeds(worstAmbient) {
		c.slowStart = false
		c.startTest(now)
		return
	}
	// The sample is small, so what was believed before keeps a little weight.
	g.testing, g.ambient = false, min(max(g.share(), min(g.ambient, excessLoss/2)), worstAmbient)
	if g.share() < g.testedLoss/2 {
		c.slowStart = false
		return
	}
	// The loss stayed, so the cut bought nothing.
	c.setWindow(max(c.window, g.beforeTest))
}
