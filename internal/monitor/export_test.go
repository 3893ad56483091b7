package monitor

import "context"

// Sampler gives what takes one sample.
func (m *Monitor) Sampler() func() { return newSampler(m).take }

// Survey takes one survey.
func (m *Monitor) Survey(ctx context.Context) { m.takeSurvey(ctx) }
