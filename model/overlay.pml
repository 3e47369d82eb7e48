/*
 * The overlay's rules for elections, the confirmation of views and leases, as docs/protocol.md gives them under
 * "Who goes on". `npm run model` checks every order of these steps with Spin.
 *
 * One step is one exchange between daemons, and any step may be left out for ever, which stands for every loss, delay
 * and partition. Time is reduced to two facts: a living daemon's lease has run out before it is evicted, and a lease
 * ends no later than that of the root that gave it. The tree, joins and leaves are not modelled. Every entry is a view,
 * since an xcast is no more than a view that changes nothing.
 *
 * It checks that
 * - no two sides go on: there is one root with a lease at most, and no daemon holds a lease while a view without it is
 *   in effect at another that holds one, and
 * - no stable entry is lost: every later root has it.
 *
 * Each WITHOUT_ macro takes one rule out, and the check must then fail.
 */
#ifndef N
#define N 3 /* daemons */
#endif
#ifndef VIEWS
#define VIEWS 2 /* after the first */
#endif
#ifndef DEATHS
#define DEATHS N /* any number may be silent besides */
#endif

/* A set of daemons is a mask of bits. */
#define ALL ((1 << N) - 1)
#define only(d) (1 << (d))
#define has(set, d) (((set) >> (d)) & 1)
#define count(s) (has(s, 0) + has(s, 1) + has(s, 2) + has(s, 3) + has(s, 4))
#define first(set) ((set) & -(set))

typedef View { byte term; byte members; byte excused }
typedef Daemon {
  View log[VIEWS + 1];
  byte last; byte confirmed; byte stable; /* indexes into the log */
  byte promised;
  byte excused;
  byte leasedBy;
  /* Only in a root: the index of its term's first view, and how far each member is known to hold its log. */
  byte termStart;
  byte holds[N]
}

Daemon daemon[N];
byte alive = ALL;
byte leased = ALL;
byte roots = only(0);
/* For the check alone: the term of each entry that any root has found stable. */
byte stableTerm[VIEWS + 1];

/* The daemons and the set that a step concerns. They are 0 between steps. */
byte a, b, side;
hidden byte i, j, place, source, counted, excusedNow, enough, waitedFor;

#define tip(d) daemon[d].log[daemon[d].last]
#define isRoot(d) has(roots, d)

inline pick(d) {
  if
  :: d = 0 :: d = 1 :: d = 2
#if N > 3
  :: d = 3
#endif
#if N > 4
  :: d = 4
#endif
  fi
}

/*
 * Sets `enough` to whether `set` outnumbers the rest, in the view at `from` in d's log and in each later one before
 * `until`. `known` is the daemons that are excused beside those that the views excuse.
 */
inline outnumbers(set, d, from, until, known) {
  excusedNow = known;
  for (i : from + 1 .. daemon[d].last) { excusedNow = excusedNow | daemon[d].log[i].excused }
  enough = true;
  for (i : from .. daemon[d].last) {
    counted = daemon[d].log[i].members & ~excusedNow;
    enough = enough && (i > from && i >= until ||
#ifdef WITHOUT_TIE_BREAK
      2 * count(counted & (set)) >= count(counted))
#else
      2 * count(counted & (set)) + ((first(counted) & (set)) != 0) > count(counted))
#endif
  }
}

/* A member that has only promised the root its term may still back another candidate at any moment. */
#ifdef WITHOUT_VIEW_TO_FOLLOW
#define follows(d, root) (daemon[d].promised == daemon[root].promised)
#else
#define follows(d, root) (daemon[d].promised == daemon[root].promised && tip(d).term == daemon[root].promised)
#endif

#ifdef WITHOUT_STABLE_BASE
#define base(d) daemon[d].confirmed
#else
#define base(d) daemon[d].stable
#endif

/* A root counts in its last stable view, and in those of earlier roots that follow it. */
inline rootOutnumbers(set) { outnumbers(set, a, base(a), daemon[a].termStart, 0) }

inline forgetRoot(d) {
  roots = roots & ~only(d);
  daemon[d].termStart = 0;
  for (j : 0 .. N - 1) { daemon[d].holds[j] = 0 }
}

inline copyLog(from, to) {
  for (j : 0 .. VIEWS) {
    daemon[to].log[j].term = daemon[from].log[j].term;
    daemon[to].log[j].members = daemon[from].log[j].members;
    daemon[to].log[j].excused = daemon[from].log[j].excused
  }
  daemon[to].last = daemon[from].last
}

inline appendView(kept) {
  place = daemon[a].last + 1;
  daemon[a].log[place].term = daemon[a].promised;
  daemon[a].log[place].members = kept;
  daemon[a].log[place].excused = tip(a).members & ~(kept) & daemon[a].excused;
  daemon[a].last = place;
  daemon[a].holds[a] = place
}

inline lapse() {
  for (j : 0 .. N - 1) {
    if
    :: j == a || daemon[j].leasedBy == a -> leased = leased & ~only(j); daemon[j].leasedBy = 0
    :: else
    fi
  }
}

inline die() {
  alive = alive & ~only(a);
  leased = leased & ~only(a);
  forgetRoot(a);
  /* What a dead daemon knew makes no difference, so all its states are made one. */
  for (j : 0 .. VIEWS) { daemon[a].log[j].term = 0; daemon[a].log[j].members = 0; daemon[a].log[j].excused = 0 }
  daemon[a].last = 0; daemon[a].confirmed = 0; daemon[a].stable = 0; daemon[a].promised = 0; daemon[a].excused = 0;
  daemon[a].leasedBy = 0
}

/* Root a evicts b, if those who stay are a majority. */
inline evict() {
  side = tip(a).members & ~only(b);
  outnumbers(side, a, base(a), daemon[a].termStart, daemon[a].excused & only(b));
  if
  :: enough -> appendView(side)
  :: else
  fi
}

/* Member b gets the log and the latest commit of root a, and says so. */
inline replicate() {
  forgetRoot(b);
  daemon[b].promised = daemon[a].promised;
  copyLog(a, b);
  daemon[b].confirmed = daemon[a].confirmed;
  daemon[b].stable = daemon[a].stable;
  daemon[a].holds[b] = daemon[a].last
}

/* Root a confirms its newest view if a majority holds it. What all members of that view hold is then stable. */
inline commit() {
  place = daemon[a].last;
  for (j : 0 .. N - 1) {
    if
    :: has(tip(a).members, j) && daemon[a].holds[j] == daemon[a].last -> side = side | only(j)
    :: has(tip(a).members, j) && daemon[a].holds[j] < place -> place = daemon[a].holds[j]
    :: else
    fi
  }
  rootOutnumbers(side);
#ifdef WITHOUT_MAJORITY_TO_CONFIRM
  enough = true; place = daemon[a].last;
#endif
  if
  :: enough || side == tip(a).members ->
    daemon[a].confirmed = daemon[a].last;
    daemon[a].stable = (place > daemon[a].stable -> place : daemon[a].stable);
    for (j : 0 .. daemon[a].stable) {
      assert(stableTerm[j] == 0 || stableTerm[j] == daemon[a].log[j].term);
      stableTerm[j] = daemon[a].log[j].term
    }
  :: else
  fi
}

/* Root a's pulse is answered by all who still follow it. If they are a majority, it renews b's lease and its own. */
inline pulse() {
  for (j : 0 .. N - 1) {
    side = side | (has(alive & tip(a).members, j) && follows(j, a) -> only(j) : 0)
  }
  rootOutnumbers(side);
  if
  :: enough && has(side, b) -> leased = leased | only(a) | only(b); daemon[a].leasedBy = a; daemon[b].leasedBy = a
  :: else
  fi
}

/* Candidate a is backed by `side`. It takes the newest log among them, and evicts everyone else. */
inline elect() {
  source = a;
  place = 0;
  for (j : 0 .. N - 1) {
    place = (has(side, j) && daemon[j].promised > place -> daemon[j].promised : place);
#ifndef WITHOUT_NEWEST_LOG
    source = (has(side, j) && (tip(j).term > tip(source).term ||
      tip(j).term == tip(source).term && daemon[j].last > daemon[source].last) -> j : source)
#endif
  }
  outnumbers(side, source, base(source), VIEWS + 1, daemon[a].excused);
  /* A root of a later term than this log's, which the excused followed, may have given leases to those that it evicts. */
  waitedFor = (place > tip(source).term && excusedNow != 0 -> daemon[source].log[base(source)].members : tip(source).members);
  if
  :: enough && daemon[source].last < VIEWS && (side & ~tip(source).members) == 0 &&
     (waitedFor & ~side & leased) == 0 ->
    copyLog(source, a);
    daemon[a].confirmed = daemon[source].confirmed;
    daemon[a].stable = daemon[source].stable;
    for (j : 0 .. VIEWS) { assert(stableTerm[j] == 0 || stableTerm[j] == daemon[a].log[j].term) }
    for (i : 0 .. N - 1) {
      if
      :: has(side, i) ->
        forgetRoot(i);
#ifdef WITHOUT_PROMISES
        daemon[i].promised = (i == a -> place + 1 : daemon[i].promised)
#else
        daemon[i].promised = place + 1
#endif
      :: else
      fi
    }
    roots = roots | only(a);
    appendView(side);
    daemon[a].termStart = daemon[a].last
  :: else
  fi
}

inline checkOneSide() {
  assert(count(roots & leased) <= 1);
  for (j : 0 .. N - 1) {
    assert(!has(leased, j) || (leased & ~daemon[j].log[daemon[j].confirmed].members) == 0)
  }
}

#ifdef WITHOUT_LEASE_TO_EXCUSE
#define mayExcuse(d) true
#else
#define mayExcuse(d) has(leased, d)
#endif

active proctype overlay() {
  d_step {
    for (j : 0 .. N - 1) { daemon[j].log[0].term = 1; daemon[j].log[0].members = ALL; daemon[j].promised = 1 }
    stableTerm[0] = 1
  }
  do
  :: atomic {
    pick(a);
    if
    :: d_step { has(alive, a) && N - count(alive) < DEATHS -> die() }
    :: d_step { has(leased, a) -> lapse(); skip }
    :: d_step { isRoot(a) -> commit() }
    :: has(alive, a) && (isRoot(a) || alive != ALL) -> pick(b);
      if
      :: !has(alive, b) && mayExcuse(a) -> daemon[a].excused = daemon[a].excused | only(b)
      :: d_step { isRoot(a) && a != b && has(tip(a).members & ~leased, b) && daemon[a].last < VIEWS -> evict() }
      :: d_step { isRoot(a) && a != b && has(tip(a).members & alive, b) && daemon[b].promised <= daemon[a].promised -> replicate() }
      :: d_step { isRoot(a) -> pulse() }
      :: skip
      fi
    :: has(alive, a) && !isRoot(a) && daemon[a].last < VIEWS -> select(side : 1 .. ALL);
      if
      :: d_step { has(side, a) && (side & ~alive) == 0 -> elect() }
      :: skip
      fi
    :: skip
    fi;
    d_step { checkOneSide(); a = 0; b = 0; side = 0 }
  }
  od
}
