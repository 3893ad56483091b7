package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
)

const (
	// A table is stale once its freshness is twice its interval and this much more.
	staleSlack = 5 * time.Second
	// A recovery or a rebuild is worth a mention after this long.
	longRecovery = 10 * time.Second
	// Refused writes and rejected rows are recent for this long.
	recentRefusal, recentRejection = 30 * time.Second, 5 * time.Minute
	// A disk is low with less than a tenth free, unless that is still this much.
	plentyOfDisk = 20 << 30

	roomRemedy      = "Make room on the disk, or lower --log-disk, --hot-disk or the tables' frazil.files.grace."
	warehouseRemedy = "Check that the warehouse is up, that this machine can reach it, and that the server's keys may write to it."
)

// attention lists what is wrong with the node and with some tables, the errors first, and then by how stale a table is.
func (m *Monitor) attention(resources api.Resources, tables []sighting) []api.Attention {
	list := report{items: []api.Attention{}}
	free, size := resources.DiskFreeBytes, resources.DiskFreeBytes+resources.DiskUsedBytes
	if err := m.Tables.Disk.Admit(3 * resources.BufferBytes); err != nil {
		list.error(api.AttentionDiskFull, "Every write is refused: "+err.Error(), roomRemedy+" Writes resume by themselves.")
	} else if free < min(size/10, plentyOfDisk) {
		list.warn(api.AttentionDiskLow, fmt.Sprintf("The logs' disk has %s free of %s.", humanize.IBytes(uint64(free)), humanize.IBytes(uint64(size))), roomRemedy)
	}
	silence := m.Warehouse.Silence()
	for _, t := range stalestFirst(tables) {
		list.table = t.name
		list.ofState(t)
		list.ofCommits(t, silence)
		list.ofUpkeep(t)
		list.ofClients(t)
	}
	slices.SortStableFunc(list.items, func(a, b api.Attention) int { return cmp.Compare(a.Severity, b.Severity) })
	return list.items
}

// stalestFirst leaves those that are not stale in their order, or they would swap places at every commit.
func stalestFirst(tables []sighting) []*sighting {
	sorted := make([]*sighting, len(tables))
	for i := range tables {
		sorted[i] = &tables[i]
	}
	slices.SortStableFunc(sorted, func(a, b *sighting) int { return cmp.Compare(b.staleness(), a.staleness()) })
	return sorted
}

// staleness is the freshness of a stale table, and 0 for any other.
func (t *sighting) staleness() time.Duration {
	if t.Freshness <= 2*t.CommitInterval+staleSlack {
		return 0
	}
	return t.Freshness
}

// A report gathers items, at most one of each kind for a table.
type report struct {
	items []api.Attention
	table string // that the next ones are about
}

func (r *report) error(kind, message, remedy string) {
	r.items = append(r.items, api.Attention{Severity: api.SeverityError, Kind: kind, Table: r.table, Message: message, Remedy: remedy})
}

func (r *report) warn(kind, message, remedy string) {
	r.items = append(r.items, api.Attention{Severity: api.SeverityWarning, Kind: kind, Table: r.table, Message: message, Remedy: remedy})
}

func (r *report) route(method, action string) string {
	return fmt.Sprintf("%s /api/v1/tables/%s/%s", method, url.PathEscape(r.table), action)
}

func (r *report) ofState(t *sighting) {
	switch age := time.Since(t.Since); {
	case errors.Is(t.Stopped, journal.ErrLost):
		r.error(api.AttentionStopped, t.Stopped.Error(), "Restore the log's folder and restart, or give up the changes that the lake lacks with "+r.route("POST", "reset-log")+".")
	case errors.Is(t.Stopped, fault.Damaged):
		r.error(api.AttentionStopped, t.Stopped.Error(), "Restore the damaged file, or if it is the hot tier's, stop the server and delete DATA/hot. Then restart the server.")
	case t.Stopped != nil:
		r.error(api.AttentionStopped, t.Stopped.Error(), storageRemedy(t.Stopped)+" The table is tried again every few seconds.")
	case t.State == api.StatePaused:
		r.warn(api.AttentionPaused, "The table is paused: it refuses writes, and neither compacts nor expires snapshots.", "Resume it with "+r.route("POST", "resume")+".")
	case age < longRecovery:
	case t.State == api.StateRecovering:
		r.warn(api.AttentionRecovering, fmt.Sprintf("The table has been recovering for %s, and its requests wait.", brief(age)),
			"Let it replay the log that the lake lacks; a restart would begin again. If it does not end, check that the warehouse answers.")
	case t.UnindexedRows > 0:
		r.warn(api.AttentionRebuilding, fmt.Sprintf("The hot tier is being rebuilt, with %s rows to go. Writes and lookups are slower meanwhile.", humanize.Comma(t.UnindexedRows)),
			"Let it finish. Keep DATA/hot on a disk that outlives the process, and stop the server with SIGTERM, to avoid the next one.")
	}
}

func (r *report) ofCommits(t *sighting, silence time.Duration) {
	if t.CommitErr != nil {
		r.error(api.AttentionCommitsFailing, "Commits fail: "+t.CommitErr.Error(),
			storageRemedy(t.CommitErr)+" Acknowledged rows are safe in the log, and commits resume by themselves.")
	}
	if t.staleness() == 0 {
		return
	}
	late := fmt.Sprintf("The lake is %s behind", brief(t.Freshness))
	if t.CommitInterval > 0 {
		late += fmt.Sprint(", where the commit interval is ", t.CommitInterval)
	}
	switch {
	case t.CommitErr != nil:
		r.warn(api.AttentionStale, late+", because commits fail.", storageRemedy(t.CommitErr))
	case t.State == api.StateStopped, t.State == api.StateRecovering:
		r.warn(api.AttentionStale, late+", because the table is "+t.State+".", "The rows are safe in the log, and are committed once the table runs.")
	case silence >= staleSlack:
		r.error(api.AttentionStale, fmt.Sprintf("%s, because the warehouse has finished no write for %s.", late, brief(silence)),
			warehouseRemedy+" Acknowledged rows are safe in the log.")
	case 2*t.Stretched > t.Freshness:
		r.warn(api.AttentionStale, fmt.Sprintf("%s, because the server can afford its files only every %s.", late, brief(t.Stretched)),
			"Write to fewer partitions at a time, raise frazil.commit-interval on tables that can wait, or give the server more cores and --memory.")
	default:
		r.warn(api.AttentionStale, fmt.Sprintf("%s. The last commit that ended took %s.", late, brief(t.CommitTook)),
			"Check the warehouse's latency and the server's CPU. A commit writes files for each partition that has changed, so fewer partitions make it quicker.")
	}
}

func (r *report) ofUpkeep(t *sighting) {
	if t.CompactionErr != nil {
		r.error(api.AttentionCompactionFailing, "Small files pile up: "+t.CompactionErr.Error(), storageRemedy(t.CompactionErr)+" Compaction is tried again every few seconds.")
	} else if t.CompactionBehind {
		r.warn(api.AttentionCompactionBehind, fmt.Sprintf("%d files wait to be merged, and writes are refused until they are fewer.", t.CompactionDebt),
			"Raise frazil.commit-interval so that fewer files are made, or give the server more cores.")
	}
	if t.ExpiryErr != nil {
		r.warn(api.AttentionExpiryFailing, "Expired rows cannot be deleted: "+t.ExpiryErr.Error(), storageRemedy(t.ExpiryErr))
	}
	if t.skew != "" {
		r.warn(api.AttentionBucketSkew, "The buckets are uneven: "+t.skew+".", "If writes are too slow, load the rows into a new table with another bucket_key. A table's own cannot change.")
	}
}

func (r *report) ofClients(t *sighting) {
	if cause, refused := t.measures.Refused.Within(recentRefusal); refused && t.State == api.StateRunning { // or the state is the cause
		r.warn(api.AttentionWritesRefused, "Writes have just been refused: "+cause,
			"Clients should send them again with the same Idempotency-Key. If it goes on, mend the cause, write more slowly, or raise --memory.")
	}
	if cause, rejected := t.measures.Rejected.Within(recentRejection); rejected {
		r.warn(api.AttentionRowsRejected, "Rows have been set aside in the last five minutes. One reason: "+cause,
			"Read them with "+r.route("GET", "rejected")+", mend them or their source, and send them again.")
	}
	const keepMore = "Raise --log-disk or frazil.changelog.retention to keep more of the log."
	if len(t.trimmed) > 0 {
		r.error(api.AttentionConsumerTrimmed, "Changes were trimmed before these consumers had read them: "+some(t.trimmed)+".",
			"Start each again from a snapshot, with "+r.route("GET", "changes?from=snapshot")+", and delete its NATS consumer if it has one. "+keepMore)
	}
	if len(t.atRisk) > 0 {
		r.warn(api.AttentionConsumerAtRisk, "The log is about to be trimmed past these consumers: "+some(t.atRisk)+".", "Start them, speed them up, or delete those that are abandoned. "+keepMore)
	}
}

// storageRemedy suits a failure to read or write a table's files.
func storageRemedy(cause error) string {
	switch {
	case budget.DiskFull(cause):
		return roomRemedy
	case errors.Is(cause, fault.Damaged):
		return "Restore the file that the message names."
	}
	return warehouseRemedy
}

func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func brief(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
