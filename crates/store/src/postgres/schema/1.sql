-- Each change is one statement, and so one round trip: no client holds a lock while it thinks, or after it has hung.
-- Each may be sent again when its answer was lost. Where that needs telling apart, `call` is a random number.
--
-- A `body` is MessagePack. Names of hosts are `bytea`, since `text` cannot hold a NUL.
-- The busiest functions plan once and by index, since a table that is empty now may have thousands of rows in a moment.
-- Advisory locks: (0x6272696e, 0) is the schema's, 1 the feed's, 2 the queue's and 3 the pruner's.

---- Who is alive ----

CREATE TABLE brine.process (
    id bigint PRIMARY KEY,
    master text NOT NULL,
    pid bigint NOT NULL,
    lease interval NOT NULL,
    renewed timestamptz NOT NULL,
    -- When it last came back from being cut off.
    back_since timestamptz
);

-- When brine first reached this run of the server. A crash or a fail-over empties an unlogged table.
CREATE UNLOGGED TABLE brine.uptime (server_start timestamptz PRIMARY KEY, since timestamptz NOT NULL);

CREATE FUNCTION brine.renew(me bigint, my_master text, my_pid bigint, lease_seconds float8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO brine.uptime VALUES (pg_postmaster_start_time(), now()) ON CONFLICT DO NOTHING;
    INSERT INTO brine.process VALUES (me, my_master, my_pid, make_interval(secs => lease_seconds), now())
    ON CONFLICT (id) DO UPDATE SET
        renewed = now(),
        back_since = CASE WHEN process.renewed + process.lease / 2 < now() THEN now() ELSE process.back_since END;
END $$;

-- Each connection shows whose it is by a shared lock. The keepalives end those of a machine that has vanished.
CREATE FUNCTION brine.greet(me bigint, my_master text, my_pid bigint, lease_seconds float8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(me);
    SET tcp_keepalives_idle = 4;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 10000;
    SET jit = off;
    PERFORM brine.renew(me, my_master, my_pid, lease_seconds);
END $$;

-- Silence before this moment is held against nobody: the database, or the judge, may have been out of reach.
CREATE FUNCTION brine.heard_since(judge bigint) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(
        (SELECT max(since) FROM brine.uptime),
        (SELECT CASE WHEN renewed + lease / 2 < now() THEN now() ELSE back_since END FROM brine.process WHERE id = judge));
END $$;

CREATE FUNCTION brine.has_lapsed(it brine.process, heard_since timestamptz, grace interval) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT greatest(it.renewed, heard_since) + it.lease + grace < now()
$$;

-- A process that is only stopped keeps its connections.
CREATE FUNCTION brine.is_dead(it brine.process, heard_since timestamptz, grace interval) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT brine.has_lapsed(it, heard_since, grace) THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = it.id);
END $$;

---- The journal ----

CREATE TABLE brine.job (
    jid text COLLATE "C" PRIMARY KEY,
    call bigint,
    -- The process that runs it, unless it comes from the backlog.
    process bigint,
    touched timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON brine.job (touched);
CREATE INDEX ON brine.job (process) WHERE process IS NOT NULL;

-- One milestone of a job, or all the details that one process logged between two of them.
CREATE TABLE brine.entry (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    jid text COLLATE "C" NOT NULL REFERENCES brine.job ON DELETE CASCADE,
    kind text NOT NULL CHECK (kind IN ('started', 'details', 'returned', 'ended')),
    -- Tells the returns of different hosts apart, and details from a second copy of them.
    mark bytea NOT NULL,
    body bytea NOT NULL,
    UNIQUE (jid, kind, mark)
);

CREATE FUNCTION brine.begin_job(new_jid text, me bigint, this_call bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO brine.job (jid, call, process) VALUES (new_jid, this_call, me)
    ON CONFLICT (jid) DO UPDATE SET call = this_call WHERE job.call = this_call;
    RETURN FOUND;
END $$;

---- The feed ----

CREATE TABLE brine.news (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now(),
    entry bigint,
    announcement bytea,
    call bigint
);
CREATE UNIQUE INDEX ON brine.news (call) WHERE call IS NOT NULL;

-- News is numbered under a lock that lasts until the commit, so a reader that has seen a number has seen all the lower
-- ones. That costs little, since commits that notify take turns anyway. No lock may be taken after this one.
CREATE FUNCTION brine.open_feed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'6272696e'::int, 1);
    NOTIFY brine_news;
END $$;

CREATE FUNCTION brine.announce(body bytea, this_call bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM brine.open_feed();
    INSERT INTO brine.news (announcement, call) VALUES (body, this_call) ON CONFLICT DO NOTHING;
END $$;

---- The backlog ----

CREATE TABLE brine.key (digest text COLLATE "C" PRIMARY KEY, call bigint NOT NULL, taken timestamptz NOT NULL DEFAULT now());

CREATE TABLE brine.submission (jid text COLLATE "C" PRIMARY KEY REFERENCES brine.job, body bytea NOT NULL);

CREATE TABLE brine.part (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    jid text COLLATE "C" NOT NULL REFERENCES brine.submission,
    host bytea NOT NULL,
    process bigint REFERENCES brine.process ON DELETE SET NULL,
    call bigint,
    times_claimed int NOT NULL DEFAULT 0
);
CREATE INDEX ON brine.part (jid, host);
CREATE INDEX ON brine.part (process) WHERE process IS NOT NULL;

CREATE FUNCTION brine.take_key(wanted text, this_call bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO brine.key (digest, call) VALUES (wanted, this_call)
    ON CONFLICT (digest) DO UPDATE SET call = this_call WHERE key.call = this_call;
    RETURN FOUND;
END $$;

-- All that a process has logged since its last batch. A job of the backlog gets `ending` when its last part is finished.
CREATE FUNCTION brine.write(
    jids text[], kinds text[], marks bytea[], bodies bytea[],
    finished_jids text[], finished_hosts bytea[], ending bytea, released text[]
) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    milestones bigint[];
BEGIN
    -- Locks the jobs, in one order for all.
    INSERT INTO brine.job (jid) SELECT DISTINCT unnest(jids || finished_jids || released) ORDER BY 1
    ON CONFLICT (jid) DO UPDATE SET touched = now(), process = CASE WHEN job.jid <> ALL (released) THEN job.process END;

    IF cardinality(finished_jids) > 0 THEN
        DELETE FROM brine.part USING unnest(finished_jids, finished_hosts) AS finished (jid, host)
        WHERE part.jid = finished.jid AND part.host = finished.host;
        WITH ended AS (
            DELETE FROM brine.submission
            WHERE jid = ANY (finished_jids) AND NOT EXISTS (SELECT FROM brine.part WHERE part.jid = submission.jid)
            RETURNING jid COLLATE "default")
        SELECT jids || array_agg(jid), kinds || array_agg('ended'::text), marks || array_agg(''::bytea), bodies || array_agg(ending)
        INTO jids, kinds, marks, bodies FROM ended;
    END IF;

    WITH added AS (
        INSERT INTO brine.entry (jid, kind, mark, body) SELECT * FROM unnest(jids, kinds, marks, bodies)
        ON CONFLICT DO NOTHING RETURNING id, kind)
    SELECT array_agg(id ORDER BY id) INTO milestones FROM added WHERE kind <> 'details';
    IF milestones IS NOT NULL THEN
        PERFORM brine.open_feed();
        INSERT INTO brine.news (entry) SELECT unnest(milestones);
    END IF;
END $$;

CREATE FUNCTION brine.submit(
    new_jid text, wanted_key text, this_call bigint, hosts bytea[], submitted bytea, beginning bytea, ending bytea
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    -- An earlier copy of this call may still be running.
    PERFORM pg_advisory_xact_lock(this_call);
    IF EXISTS (SELECT FROM brine.job WHERE jid = new_jid AND call = this_call) THEN
        RETURN 'accepted';
    ELSIF wanted_key IS NOT NULL AND NOT brine.take_key(wanted_key, this_call) THEN
        RETURN 'key taken';
    ELSIF NOT brine.begin_job(new_jid, NULL, this_call) THEN
        DELETE FROM brine.key WHERE digest = wanted_key;
        RETURN 'jid taken';
    END IF;
    INSERT INTO brine.submission VALUES (new_jid, submitted);
    INSERT INTO brine.part (jid, host) SELECT new_jid, unnest(hosts);
    -- Finishing no host ends a job that has none.
    PERFORM brine.write(
        ARRAY[new_jid], '{started}', ARRAY[''::bytea], ARRAY[beginning],
        CASE WHEN hosts = '{}' THEN ARRAY[new_jid] ELSE '{}' END, '{}', ending, '{}');
    NOTIFY brine_work;
    RETURN 'accepted';
END $$;

CREATE FUNCTION brine.claim(me bigint, this_call bigint, wanted bigint)
RETURNS TABLE (submitted bytea, is_adopted boolean, hosts bytea[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    heard timestamptz := brine.heard_since(me);
    lapsed bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock(this_call);
    IF NOT EXISTS (SELECT FROM brine.part WHERE process = me AND call = this_call) THEN
        lapsed := ARRAY(
            SELECT id FROM brine.process
            WHERE id <> me AND id IN (SELECT part.process FROM brine.part WHERE part.process IS NOT NULL)
                AND brine.has_lapsed(process, heard, '0'));
        UPDATE brine.part SET process = me, call = this_call, times_claimed = times_claimed + 1
        WHERE id = ANY (ARRAY(
            SELECT id FROM brine.part WHERE process IS NULL OR process = ANY (lapsed)
            ORDER BY id LIMIT wanted FOR UPDATE SKIP LOCKED));
    END IF;
    RETURN QUERY
        SELECT submission.body, share.was_claimed, share.names
        FROM (
            SELECT jid, times_claimed > 1 AS was_claimed, array_agg(host ORDER BY id) AS names, min(id) AS first
            FROM brine.part WHERE process = me AND call = this_call GROUP BY 1, 2
        ) share JOIN brine.submission USING (jid)
        ORDER BY share.first;
END $$;

CREATE FUNCTION brine.active_jobs(judge bigint) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT jid FROM brine.submission
    UNION
    SELECT jid FROM brine.job
    WHERE job.process IS NOT NULL
        AND (SELECT NOT brine.is_dead(it, brine.heard_since(judge), '0') FROM brine.process it WHERE it.id = job.process)
$$;

---- The queue ----

CREATE TABLE brine.place (
    id bigint GENERATED ALWAYS AS IDENTITY,
    process bigint NOT NULL REFERENCES brine.process ON DELETE CASCADE,
    ticket bigint NOT NULL,
    host bytea NOT NULL,
    job text NOT NULL,
    holds boolean NOT NULL DEFAULT false,
    -- When it got the host or, while it waits, when it joined.
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (process, ticket)
);
CREATE INDEX ON brine.place (host, id);
CREATE UNIQUE INDEX ON brine.place (host) WHERE holds;

CREATE VIEW brine.line AS
SELECT place.id, place.process, ticket, host, holds, master, pid, job, (extract(epoch FROM since) * 1e6)::bigint AS micros
FROM brine.place JOIN brine.process ON process.id = place.process;

-- Takes `hosts` from those whose time is up, hands each free one to the next in its line, and wakes that process.
-- Each host is looked up by itself, since `host = ANY (hosts)` may be planned as a filter, which takes quadratic time.
CREATE FUNCTION brine.settle(hosts bytea[], judge bigint, awake bigint, grace_seconds float8, silence_seconds float8)
RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    heard timestamptz := brine.heard_since(judge);
    woken bigint[];
BEGIN
    DELETE FROM brine.place WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM unnest(hosts) name, LATERAL (SELECT ctid, * FROM brine.place WHERE host = name OFFSET 0) other
        WHERE other.process <> judge AND (
            SELECT CASE
                -- A waiter that died has started nothing, and gets no grace.
                WHEN NOT holds THEN brine.is_dead(it, heard, '0')
                WHEN greatest(since, renewed, heard) + make_interval(secs => silence_seconds) < now() THEN true
                ELSE brine.is_dead(it, heard, make_interval(secs => grace_seconds))
            END FROM brine.process it WHERE it.id = other.process)));
    WITH promoted AS (
        UPDATE brine.place SET holds = true, since = now()
        WHERE NOT holds AND ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM brine.place WHERE host = name ORDER BY id LIMIT 1) FROM unnest(hosts) name))
        RETURNING process)
    SELECT array_agg(DISTINCT process) INTO woken FROM promoted WHERE process IS DISTINCT FROM awake;
    PERFORM pg_notify('brine_turn_' || process, '') FROM unnest(woken) process;
END $$;

-- Leaves `me` with the places in `kept`, the new ones included. Tells who holds the host of each ticket in `waiting`.
CREATE FUNCTION brine.take_turns(
    me bigint, kept bigint[], new_tickets bigint[], new_hosts bytea[], new_jobs text[], waiting bigint[],
    grace_seconds float8, silence_seconds float8
) RETURNS TABLE (asked bigint, is_holder boolean, master text, pid bigint, job text, micros bigint)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    hosts bytea[];
BEGIN
    -- The lock is not held for a disk's sake. After a crash, each process says again which places it wants.
    SET LOCAL synchronous_commit = off;
    PERFORM pg_advisory_xact_lock(x'6272696e'::int, 2);
    WITH gone AS (DELETE FROM brine.place WHERE process = me AND ticket NOT IN (SELECT unnest(kept)) RETURNING host)
    SELECT array_agg(host) INTO hosts FROM gone;
    INSERT INTO brine.place (process, ticket, host, job) SELECT me, * FROM unnest(new_tickets, new_hosts, new_jobs)
    ON CONFLICT DO NOTHING;
    hosts := hosts || ARRAY(
        SELECT DISTINCT (SELECT host FROM brine.place WHERE process = me AND ticket = number) FROM unnest(waiting) number);
    PERFORM brine.settle(hosts, me, me, grace_seconds, silence_seconds);
    RETURN QUERY
        SELECT mine.ticket, mine.holds, holder.master, holder.pid, holder.job, holder.micros
        FROM unnest(waiting) number,
            LATERAL (SELECT * FROM brine.place WHERE process = me AND ticket = number LIMIT 1) mine,
            LATERAL (SELECT * FROM brine.line WHERE line.host = mine.host AND line.holds LIMIT 1) holder;
END $$;

-- Every line, once the place `evicted` is gone.
CREATE FUNCTION brine.lines(me bigint, evicted bigint, grace_seconds float8, silence_seconds float8)
RETURNS SETOF brine.line LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'6272696e'::int, 2);
    DELETE FROM brine.place WHERE id = evicted;
    PERFORM brine.settle(ARRAY(SELECT DISTINCT host FROM brine.place), me, NULL, grace_seconds, silence_seconds);
    RETURN QUERY SELECT * FROM brine.line;
END $$;

---- Logins and boots ----

CREATE TABLE brine.token (digest text COLLATE "C" PRIMARY KEY, expires timestamptz NOT NULL, body bytea NOT NULL);

CREATE TABLE brine.boot (host bytea PRIMARY KEY, boot bytea NOT NULL, call bigint);

---- Pruning ----

-- Forgets up to `most` jobs, if there is an age, and tells how many.
CREATE FUNCTION brine.prune(me bigint, age_seconds float8, most bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    old text[];
BEGIN
    IF NOT pg_try_advisory_xact_lock(x'6272696e'::int, 3) THEN
        RETURN 0;
    END IF;
    SET LOCAL synchronous_commit = off;
    DELETE FROM brine.news
    WHERE id < (SELECT id FROM brine.news WHERE time > now() - interval '1 day' ORDER BY id LIMIT 1);
    DELETE FROM brine.process it WHERE renewed < now() - interval '1 hour' AND brine.is_dead(it, brine.heard_since(me), '0');
    IF NOT EXISTS (SELECT FROM brine.job WHERE touched < now() - make_interval(secs => age_seconds)) THEN
        RETURN 0;
    END IF;
    old := ARRAY(
        SELECT jid FROM brine.job
        WHERE touched < now() - make_interval(secs => age_seconds) AND jid NOT IN (SELECT brine.active_jobs(me))
        ORDER BY touched LIMIT most FOR UPDATE SKIP LOCKED);
    DELETE FROM brine.job WHERE jid = ANY (old);
    RETURN cardinality(old);
END $$;
