--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: brine; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA brine;


--
-- Name: active_jobs(bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.active_jobs(judge bigint) RETURNS SETOF text
    LANGUAGE sql
    AS $$
    SELECT jid FROM brine.submission
    UNION
    SELECT jid FROM brine.job
    WHERE job.process IS NOT NULL
        AND (SELECT NOT brine.is_dead(it, brine.heard_since(judge), '0') FROM brine.process it WHERE it.id = job.process)
$$;


--
-- Name: announce(bytea, bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.announce(body bytea, this_call bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM brine.open_feed();
    INSERT INTO brine.news (announcement, call) VALUES (body, this_call) ON CONFLICT DO NOTHING;
END $$;


--
-- Name: begin_job(text, bigint, bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.begin_job(new_jid text, me bigint, this_call bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO brine.job (jid, call, process) VALUES (new_jid, this_call, me)
    ON CONFLICT (jid) DO UPDATE SET call = this_call WHERE job.call = this_call;
    RETURN FOUND;
END $$;


--
-- Name: claim(bigint, bigint, bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.claim(me bigint, this_call bigint, wanted bigint) RETURNS TABLE(submitted bytea, is_adopted boolean, hosts bytea[])
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: greet(bigint, text, bigint, double precision); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.greet(me bigint, my_master text, my_pid bigint, lease_seconds double precision) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(me);
    SET tcp_keepalives_idle = 4;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 10000;
    SET jit = off;
    PERFORM brine.renew(me, my_master, my_pid, lease_seconds);
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: process; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.process (
    id bigint NOT NULL,
    master text NOT NULL,
    pid bigint NOT NULL,
    lease interval NOT NULL,
    renewed timestamp with time zone NOT NULL,
    back_since timestamp with time zone
);


--
-- Name: has_lapsed(brine.process, timestamp with time zone, interval); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.has_lapsed(it brine.process, heard_since timestamp with time zone, grace interval) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT greatest(it.renewed, heard_since) + it.lease + grace < now()
$$;


--
-- Name: heard_since(bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.heard_since(judge bigint) RETURNS timestamp with time zone
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN greatest(
        (SELECT max(since) FROM brine.uptime),
        (SELECT CASE WHEN renewed + lease / 2 < now() THEN now() ELSE back_since END FROM brine.process WHERE id = judge));
END $$;


--
-- Name: is_dead(brine.process, timestamp with time zone, interval); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.is_dead(it brine.process, heard_since timestamp with time zone, grace interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT brine.has_lapsed(it, heard_since, grace) THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = it.id);
END $$;


--
-- Name: place; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.place (
    id bigint NOT NULL,
    process bigint NOT NULL,
    ticket bigint NOT NULL,
    host bytea NOT NULL,
    job text NOT NULL,
    holds boolean DEFAULT false NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: line; Type: VIEW; Schema: brine; Owner: -
--

CREATE VIEW brine.line AS
 SELECT place.id,
    place.process,
    place.ticket,
    place.host,
    place.holds,
    process.master,
    process.pid,
    place.job,
    ((EXTRACT(epoch FROM place.since) * '1000000'::numeric))::bigint AS micros
   FROM (brine.place
     JOIN brine.process ON ((process.id = place.process)));


--
-- Name: lines(bigint, bigint, double precision, double precision); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.lines(me bigint, evicted bigint, grace_seconds double precision, silence_seconds double precision) RETURNS SETOF brine.line
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'6272696e'::int, 2);
    DELETE FROM brine.place WHERE id = evicted;
    PERFORM brine.settle(ARRAY(SELECT DISTINCT host FROM brine.place), me, NULL, grace_seconds, silence_seconds);
    RETURN QUERY SELECT * FROM brine.line;
END $$;


--
-- Name: open_feed(); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.open_feed() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'6272696e'::int, 1);
    NOTIFY brine_news;
END $$;


--
-- Name: prune(bigint, double precision, bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.prune(me bigint, age_seconds double precision, most bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: renew(bigint, text, bigint, double precision); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.renew(me bigint, my_master text, my_pid bigint, lease_seconds double precision) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO brine.uptime VALUES (pg_postmaster_start_time(), now()) ON CONFLICT DO NOTHING;
    INSERT INTO brine.process VALUES (me, my_master, my_pid, make_interval(secs => lease_seconds), now())
    ON CONFLICT (id) DO UPDATE SET
        renewed = now(),
        back_since = CASE WHEN process.renewed + process.lease / 2 < now() THEN now() ELSE process.back_since END;
END $$;


--
-- Name: settle(bytea[], bigint, bigint, double precision, double precision); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.settle(hosts bytea[], judge bigint, awake bigint, grace_seconds double precision, silence_seconds double precision) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: submit(text, text, bigint, bytea[], bytea, bytea, bytea); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.submit(new_jid text, wanted_key text, this_call bigint, hosts bytea[], submitted bytea, beginning bytea, ending bytea) RETURNS text
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: take_key(text, bigint); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.take_key(wanted text, this_call bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO brine.key (digest, call) VALUES (wanted, this_call)
    ON CONFLICT (digest) DO UPDATE SET call = this_call WHERE key.call = this_call;
    RETURN FOUND;
END $$;


--
-- Name: take_turns(bigint, bigint[], bigint[], bytea[], text[], bigint[], double precision, double precision); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.take_turns(me bigint, kept bigint[], new_tickets bigint[], new_hosts bytea[], new_jobs text[], waiting bigint[], grace_seconds double precision, silence_seconds double precision) RETURNS TABLE(asked bigint, is_holder boolean, master text, pid bigint, job text, micros bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: write(text[], text[], bytea[], bytea[], text[], bytea[], bytea, text[]); Type: FUNCTION; Schema: brine; Owner: -
--

CREATE FUNCTION brine.write(jids text[], kinds text[], marks bytea[], bodies bytea[], finished_jids text[], finished_hosts bytea[], ending bytea, released text[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: boot; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.boot (
    host bytea NOT NULL,
    boot bytea NOT NULL,
    call bigint
);


--
-- Name: entry; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.entry (
    id bigint NOT NULL,
    jid text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    mark bytea NOT NULL,
    body bytea NOT NULL,
    CONSTRAINT entry_kind_check CHECK ((kind = ANY (ARRAY['started'::text, 'details'::text, 'returned'::text, 'ended'::text])))
);


--
-- Name: entry_id_seq; Type: SEQUENCE; Schema: brine; Owner: -
--

ALTER TABLE brine.entry ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME brine.entry_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: job; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.job (
    jid text NOT NULL COLLATE pg_catalog."C",
    call bigint,
    process bigint,
    touched timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: key; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.key (
    digest text NOT NULL COLLATE pg_catalog."C",
    call bigint NOT NULL,
    taken timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: news; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.news (
    id bigint NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL,
    entry bigint,
    announcement bytea,
    call bigint
);


--
-- Name: news_id_seq; Type: SEQUENCE; Schema: brine; Owner: -
--

ALTER TABLE brine.news ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME brine.news_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: part; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.part (
    id bigint NOT NULL,
    jid text NOT NULL COLLATE pg_catalog."C",
    host bytea NOT NULL,
    process bigint,
    call bigint,
    times_claimed integer DEFAULT 0 NOT NULL
);


--
-- Name: part_id_seq; Type: SEQUENCE; Schema: brine; Owner: -
--

ALTER TABLE brine.part ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME brine.part_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: place_id_seq; Type: SEQUENCE; Schema: brine; Owner: -
--

ALTER TABLE brine.place ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME brine.place_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: schema; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.schema (
    version integer NOT NULL
);


--
-- Name: submission; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.submission (
    jid text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL
);


--
-- Name: token; Type: TABLE; Schema: brine; Owner: -
--

CREATE TABLE brine.token (
    digest text NOT NULL COLLATE pg_catalog."C",
    expires timestamp with time zone NOT NULL,
    body bytea NOT NULL
);


--
-- Name: uptime; Type: TABLE; Schema: brine; Owner: -
--

CREATE UNLOGGED TABLE brine.uptime (
    server_start timestamp with time zone NOT NULL,
    since timestamp with time zone NOT NULL
);


--
-- Data for Name: boot; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.boot VALUES ('\x776562', '\x30363432356439612d663532632d343835362d383731372d3362353536623533623034622f3134', 2192805639233209275);


--
-- Data for Name: entry; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (1, 'states', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35342e3734313533303233365aa56576656e7481a7737461727465648ba36a6964a6737461746573a866756e6374696f6eab73746174652e6170706c79a9617267756d656e747391a374776fa6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a4726f6f74a96d61737465725f6964a66d6173746572a3706964cd171fa6706172656e74c0a672656369706582a9617267756d656e7473ac5b5b74776f5d2c207b7d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (2, 'states', 'details', '\x1041240e040d2f78', '\x82a474696d65be323032362d31322d33315430363a33303a35362e3039393339333038395aa56576656e7481a77265616368656482a4686f7374a3776562a4626f6f74d92730363432356439612d663532632d343835362d383731372d3362353536623533623034622f313482a474696d65be323032362d31322d33315430363a33303a35362e3134323434303839395aa56576656e7481ad73746174655f7374617274656482a4686f7374a3776562a3746167d929746573745f7c2d676f6f645f7c2d676f6f645f7c2d737563636565645f776974685f6368616e67657382a474696d65be323032362d31322d33315430363a33303a35362e3134323630393934365aa56576656e7481ae73746174655f66696e697368656483a4686f7374a3776562a3746167d929746573745f7c2d676f6f645f7c2d676f6f645f7c2d737563636565645f776974685f6368616e676573a6726573756c7489a46e616d65a4676f6f64a76368616e67657381a774657374696e6782a36f6c64a9556e6368616e676564a36e6577bd536f6d657468696e672070726574656e64656420746f206368616e6765a6726573756c74c3a7636f6d6d656e74a85375636365737321a75f5f736c735f5fa374776fab5f5f72756e5f6e756d5f5f00aa73746172745f74696d65af30363a33303a35362e313431323637a86475726174696f6ecb3fc53f7ced916873a65f5f69645f5fa4676f6f6482a474696d65be323032362d31322d33315430363a33303a35362e3134323637353233395aa56576656e7481ad73746174655f7374617274656482a4686f7374a3776562a3746167d927746573745f7c2d6261645f7c2d6261645f7c2d6661696c5f776974686f75745f6368616e67657382a474696d65be323032362d31322d33315430363a33303a35362e3134323730313734395aa56576656e7481ae73746174655f66696e697368656483a4686f7374a3776562a3746167d927746573745f7c2d6261645f7c2d6261645f7c2d6661696c5f776974686f75745f6368616e676573a6726573756c7489a46e616d65a3626164a76368616e67657380a6726573756c74c2a7636f6d6d656e74a84661696c75726521a75f5f736c735f5fa374776fab5f5f72756e5f6e756d5f5f01aa73746172745f74696d65af30363a33303a35362e313431383638a86475726174696f6ecb3fa3f7ced916872ba65f5f69645f5fa3626164');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (3, 'states', 'returned', '\x4b5e57f6eb2f42b9039b3d1e13929295', '\x82a474696d65be323032362d31322d33315430363a33303a35362e3134353238383030385aa56576656e7481a872657475726e656484a4686f7374a3776562a576616c756582d929746573745f7c2d676f6f645f7c2d676f6f645f7c2d737563636565645f776974685f6368616e67657389a46e616d65a4676f6f64a76368616e67657381a774657374696e6782a36f6c64a9556e6368616e676564a36e6577bd536f6d657468696e672070726574656e64656420746f206368616e6765a6726573756c74c3a7636f6d6d656e74a85375636365737321a75f5f736c735f5fa374776fab5f5f72756e5f6e756d5f5f00aa73746172745f74696d65af30363a33303a35362e313431323637a86475726174696f6ecb3fc53f7ced916873a65f5f69645f5fa4676f6f64d927746573745f7c2d6261645f7c2d6261645f7c2d6661696c5f776974686f75745f6368616e67657389a46e616d65a3626164a76368616e67657380a6726573756c74c2a7636f6d6d656e74a84661696c75726521a75f5f736c735f5fa374776fab5f5f72756e5f6e756d5f5f01aa73746172745f74696d65af30363a33303a35362e313431383638a86475726174696f6ecb3fa3f7ced916872ba65f5f69645f5fa3626164a66661696c6564c3a46b696e64a6737461746573');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (4, 'states', 'ended', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35362e3138353538373633355aa56576656e74a5656e646564');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (5, 'raw', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35372e3535353534393633355aa56576656e7481a7737461727465648ba36a6964a3726177a866756e6374696f6ea87373682e5f726177a9617267756d656e747391a86563686f20726177a6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a4726f6f74a96d61737465725f6964a66d6173746572a3706964cd17c9a6706172656e74c0a672656369706582a9617267756d656e7473a96563686f207261770aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (6, 'raw', 'returned', '\x4b5e57f6eb2f42b9039b3d1e13929295', '\x82a474696d65be323032362d31322d33315430363a33303a35372e3538323136363533355aa56576656e7481a872657475726e656484a4686f7374a3776562a576616c756584a7726574636f646500a67374646f7574a47261770aa6737464657272a0a6706172736564c0a66661696c6564c2a46b696e64a464617461');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (7, 'raw', 'ended', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35372e3538323639303935395aa56576656e74a5656e646564');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (8, 'orchestration', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35382e3438323435303033365aa56576656e7481a7737461727465648aa36a6964ad6f726368657374726174696f6ea866756e6374696f6eb872756e6e65722e73746174652e6f72636865737472617465a9617267756d656e747391a46f726368a6746172676574a66d6173746572ab7461726765745f74797065a46c697374a5686f73747391a66d6173746572a475736572a4726f6f74a96d61737465725f6964a66d6173746572a3706964cd1818a6706172656e74c0');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (9, 'orchestration', 'details', '\x72206b235353b566', '\x82a474696d65be323032362d31322d33315430363a33303a35382e3533353938303231325aa56576656e7481ad73746174655f7374617274656482a4686f7374a66d6173746572a3746167d92273616c745f7c2d737465705f7c2d746573742e6563686f5f7c2d66756e6374696f6e');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (10, '20261231063058553489', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35382e3933333632393934385aa56576656e7481a7737461727465648ba36a6964b43230323631323331303633303538353533343839a866756e6374696f6ea9746573742e6563686fa9617267756d656e747391a773746570706564a6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a4726f6f74a96d61737465725f6964a66d6173746572a3706964cd1818a6706172656e74ad6f726368657374726174696f6ea672656369706582a9617267756d656e7473b05b5b737465707065645d2c207b7d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (11, '20261231063058553489', 'details', '\x58240519c7060e31', '\x82a474696d65be323032362d31322d33315430363a33303a35392e3031343030333536395aa56576656e7481a77265616368656482a4686f7374a3776562a4626f6f74d92730363432356439612d663532632d343835362d383731372d3362353536623533623034622f3134');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (12, '20261231063058553489', 'returned', '\x4b5e57f6eb2f42b9039b3d1e13929295', '\x82a474696d65be323032362d31322d33315430363a33303a35392e3031393731393737385aa56576656e7481a872657475726e656484a4686f7374a3776562a576616c7565a773746570706564a66661696c6564c2a46b696e64a464617461');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (13, '20261231063058553489', 'ended', '\x', '\x82a474696d65bd323032362d31322d33315430363a33303a35392e30323132303931385aa56576656e74a5656e646564');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (14, 'orchestration', 'details', '\x25f902fe8f03e0e6', '\x82a474696d65be323032362d31322d33315430363a33303a35392e3037373635323039385aa56576656e7481ae73746174655f66696e697368656483a4686f7374a66d6173746572a3746167d92273616c745f7c2d737465705f7c2d746573742e6563686f5f7c2d66756e6374696f6ea6726573756c7489a46e616d65a9746573742e6563686fa76368616e67657381a372657481a3776562a773746570706564a6726573756c74c3a7636f6d6d656e74d93946756e6374696f6e2072616e207375636365737366756c6c792e2046756e6374696f6e20746573742e6563686f2072616e206f6e207765622ea75f5f736c735f5fa46f726368ab5f5f72756e5f6e756d5f5f00aa73746172745f74696d65af30363a33303a35382e353431363936a86475726174696f6ecb4080bc1cac083127a65f5f69645f5fa473746570');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (15, 'orchestration', 'returned', '\xfc613b4dfd6736a7bd268c8a0e74ed0d', '\x82a474696d65be323032362d31322d33315430363a33303a35392e3037383130323234325aa56576656e7481a872657475726e656484a4686f7374a66d6173746572a576616c756583a46461746181a66d617374657281d92273616c745f7c2d737465705f7c2d746573742e6563686f5f7c2d66756e6374696f6e89a46e616d65a9746573742e6563686fa76368616e67657381a372657481a3776562a773746570706564a6726573756c74c3a7636f6d6d656e74d93946756e6374696f6e2072616e207375636365737366756c6c792e2046756e6374696f6e20746573742e6563686f2072616e206f6e207765622ea75f5f736c735f5fa46f726368ab5f5f72756e5f6e756d5f5f00aa73746172745f74696d65af30363a33303a35382e353431363936a86475726174696f6ecb4080bc1cac083127a65f5f69645f5fa473746570a96f7574707574746572a9686967687374617465a7726574636f646500a66661696c6564c2a46b696e64a464617461');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (16, 'orchestration', 'ended', '\x', '\x82a474696d65be323032362d31322d33315430363a33303a35392e3038393132383536385aa56576656e74a5656e646564');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (17, 'running', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33313a30312e3337373335333234325aa56576656e7481a7737461727465648ca36a6964a772756e6e696e67a866756e6374696f6ea7636d642e72756ea9617267756d656e747392d931746f75636820626567616e3b20756e74696c2074657374202d6520676f3b20646f20736c65657020302e313b20646f6e6581a3637764b22f746d702f736974652d6461746162617365a6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a3616461a96d61737465725f6964a66d6173746572a3706964cd1842a6706172656e74c0a56561757468ac736861726564736563726574a672656369706582a9617267756d656e7473d9515b5b746f75636820626567616e3b20756e74696c2074657374202d6520676f3b20646f20736c65657020302e313b20646f6e655d2c207b6377643a202f746d702f736974652d64617461626173657d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (18, 'running', 'details', '\x6ce1699459779a35', '\x82a474696d65be323032362d31322d33315430363a33313a30312e3531343130323231355aa56576656e7481a77265616368656482a4686f7374a3776562a4626f6f74d92730363432356439612d663532632d343835362d383731372d3362353536623533623034622f3134');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (19, 'waiting', 'started', '\x', '\x82a474696d65be323032362d31322d33315430363a33313a30312e3833333430313131325aa56576656e7481a7737461727465648da36a6964a777616974696e67a866756e6374696f6eab73746174652e6170706c79a9617267756d656e747391a374776fa6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a3616461a96d61737465725f6964a66d6173746572a3706964cd1842a6706172656e74c0a56561757468ac736861726564736563726574a86d6574616461746181a67469636b657407a672656369706582a9617267756d656e7473ac5b5b74776f5d2c207b7d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429');
INSERT INTO brine.entry OVERRIDING SYSTEM VALUE VALUES (20, 'waiting', 'details', '\x07da3b5bf00e3cba', '\x82a474696d65be323032362d31322d33315430363a33313a30312e3935343031313434335aa56576656e7481a777616974696e6782a4686f7374a3776562a6686f6c646572d92e6a6f622072756e6e696e6720286d6173746572206d61737465722c2050494420363231302c20666f722030207329');


--
-- Data for Name: job; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.job VALUES ('states', 407504737368559213, NULL, '2026-12-31 06:30:56.770707+00');
INSERT INTO brine.job VALUES ('raw', 8592421881059708975, NULL, '2026-12-31 06:30:57.729176+00');
INSERT INTO brine.job VALUES ('20261231063058553489', 244804439601136834, NULL, '2026-12-31 06:30:59.105186+00');
INSERT INTO brine.job VALUES ('orchestration', 198663670180814934, NULL, '2026-12-31 06:30:59.105186+00');
INSERT INTO brine.job VALUES ('running', 4116003005035760594, NULL, '2026-12-31 06:31:01.565169+00');
INSERT INTO brine.job VALUES ('waiting', 3149330220009606851, NULL, '2026-12-31 06:31:02.67311+00');


--
-- Data for Name: key; Type: TABLE DATA; Schema: brine; Owner: -
--



--
-- Data for Name: news; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 06:30:54.821186+00', 1, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 06:30:56.151617+00', 3, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 06:30:56.68297+00', 4, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 06:30:57.609677+00', 5, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 06:30:57.609677+00', 6, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 06:30:57.609677+00', 7, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 06:30:58.545129+00', 8, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 06:30:58.993136+00', 10, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 06:30:59.034687+00', 12, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-31 06:30:59.034687+00', 13, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-31 06:30:59.105186+00', 15, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-31 06:30:59.105186+00', 16, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-31 06:30:59.961156+00', NULL, '\x83a3746167b573616c742f6d696e696f6e2f7765622f7374617274a46461746185a26964a3776562a3746167b573616c742f6d696e696f6e2f7765622f7374617274a464617461b24d696e696f6e207765622073746172746564a4626f6f74d92730363432356439612d663532632d343835362d383731372d3362353536623533623034622f3134a65f7374616d70ba323032362d31322d33315430363a33303a35392e383635323831a4686f7374a3776562', 2775519588291530954);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-31 06:31:01.397483+00', 17, NULL, NULL);
INSERT INTO brine.news OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-31 06:31:01.87317+00', 19, NULL, NULL);


--
-- Data for Name: part; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.part OVERRIDING SYSTEM VALUE VALUES (1, 'running', '\x776562', 3379812489042081950, 4271961555987686433, 1);
INSERT INTO brine.part OVERRIDING SYSTEM VALUE VALUES (2, 'waiting', '\x776562', 3379812489042081950, 6526198090744554732, 1);


--
-- Data for Name: place; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.place OVERRIDING SYSTEM VALUE VALUES (2, 3379812489042081950, 0, '\x776562', 'running', true, '2026-12-31 06:31:01.449107+00');
INSERT INTO brine.place OVERRIDING SYSTEM VALUE VALUES (3, 3379812489042081950, 1, '\x776562', 'waiting', false, '2026-12-31 06:31:01.929124+00');


--
-- Data for Name: process; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.process VALUES (351839973697482876, 'master', 5919, '00:00:10', '2026-12-31 06:30:56.747755+00', NULL);
INSERT INTO brine.process VALUES (6107551422417917291, 'master', 6089, '00:00:10', '2026-12-31 06:30:57.485173+00', NULL);
INSERT INTO brine.process VALUES (382553191375457824, 'master', 6168, '00:00:10', '2026-12-31 06:30:58.890061+00', NULL);
INSERT INTO brine.process VALUES (3379812489042081950, 'master', 6210, '00:00:10', '2026-12-31 06:31:03.620178+00', NULL);


--
-- Data for Name: schema; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.schema VALUES (1);


--
-- Data for Name: submission; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.submission VALUES ('running', '\x82a573746172748ca36a6964a772756e6e696e67a866756e6374696f6ea7636d642e72756ea9617267756d656e747392d931746f75636820626567616e3b20756e74696c2074657374202d6520676f3b20646f20736c65657020302e313b20646f6e6581a3637764b22f746d702f736974652d6461746162617365a6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a3616461a96d61737465725f6964a66d6173746572a3706964cd1842a6706172656e74c0a56561757468ac736861726564736563726574a672656369706582a9617267756d656e7473d9515b5b746f75636820626567616e3b20756e74696c2074657374202d6520676f3b20646f20736c65657020302e313b20646f6e655d2c207b6377643a202f746d702f736974652d64617461626173657d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429a56f7264657288a86163636570746564be323032362d31322d33315430363a33313a30312e3337303436323730315aa9617267756d656e7473d9515b5b746f75636820626567616e3b20756e74696c2074657374202d6520676f3b20646f20736c65657020302e313b20646f6e655d2c207b6377643a202f746d702f736974652d64617461626173657d5d0aa4626f6f74c0a763686f696365738aa96d61785f70726f6373c0ad72616e645f7468696e5f646972c2ad726566726573685f6361636865c2aa726567656e5f7468696ec2ab726f737465725f66696c65c0a47375646fc0a97375646f5f75736572c0a774696d656f7574c0a475736572c0a477697065c2a6666f726d617401a866756e6374696f6ea7636d642e72756ea969735f72756e6e6572c2a9756e6465636964656490');
INSERT INTO brine.submission VALUES ('waiting', '\x82a573746172748da36a6964a777616974696e67a866756e6374696f6eab73746174652e6170706c79a9617267756d656e747391a374776fa6746172676574a3776562ab7461726765745f74797065a4676c6f62a5686f73747391a3776562a475736572a3616461a96d61737465725f6964a66d6173746572a3706964cd1842a6706172656e74c0a56561757468ac736861726564736563726574a86d6574616461746181a67469636b657407a672656369706582a9617267756d656e7473ac5b5b74776f5d2c207b7d5d0aa6726f73746572d9202f746d702f736974652d64617461626173652f726f737465722028666c617429a56f7264657288a86163636570746564be323032362d31322d33315430363a33313a30312e3832393430393930385aa9617267756d656e7473ac5b5b74776f5d2c207b7d5d0aa4626f6f74c0a763686f696365738aa96d61785f70726f6373c0ad72616e645f7468696e5f646972c2ad726566726573685f6361636865c2aa726567656e5f7468696ec2ab726f737465725f66696c65c0a47375646fc0a97375646f5f75736572c0a774696d656f7574c0a475736572c0a477697065c2a6666f726d617401a866756e6374696f6eab73746174652e6170706c79a969735f72756e6e6572c2a9756e6465636964656490');


--
-- Data for Name: token; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.token VALUES ('993608bb3575af5a9249c9c61d2852d5a7d47eef6b69ecd854e57a865d60db31', '2122-01-24 11:51:00.029397+00', '\x85a475736572a3616461a56561757468ac736861726564736563726574a667726f75707390a57374617274be323032362d31322d33315430363a33313a30302e3032393339363730355aa6657870697265be323132322d30312d32345431313a35313a30302e3032393339363730355a');


--
-- Data for Name: uptime; Type: TABLE DATA; Schema: brine; Owner: -
--

INSERT INTO brine.uptime VALUES ('2026-12-31 06:30:42.78333+00', '2026-12-31 06:30:54.72656+00');


--
-- Name: entry_id_seq; Type: SEQUENCE SET; Schema: brine; Owner: -
--

SELECT pg_catalog.setval('brine.entry_id_seq', 20, true);


--
-- Name: news_id_seq; Type: SEQUENCE SET; Schema: brine; Owner: -
--

SELECT pg_catalog.setval('brine.news_id_seq', 15, true);


--
-- Name: part_id_seq; Type: SEQUENCE SET; Schema: brine; Owner: -
--

SELECT pg_catalog.setval('brine.part_id_seq', 2, true);


--
-- Name: place_id_seq; Type: SEQUENCE SET; Schema: brine; Owner: -
--

SELECT pg_catalog.setval('brine.place_id_seq', 3, true);


--
-- Name: boot boot_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.boot
    ADD CONSTRAINT boot_pkey PRIMARY KEY (host);


--
-- Name: entry entry_jid_kind_mark_key; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.entry
    ADD CONSTRAINT entry_jid_kind_mark_key UNIQUE (jid, kind, mark);


--
-- Name: entry entry_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.entry
    ADD CONSTRAINT entry_pkey PRIMARY KEY (id);


--
-- Name: job job_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (jid);


--
-- Name: key key_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.key
    ADD CONSTRAINT key_pkey PRIMARY KEY (digest);


--
-- Name: news news_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (id);


--
-- Name: part part_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.part
    ADD CONSTRAINT part_pkey PRIMARY KEY (id);


--
-- Name: place place_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.place
    ADD CONSTRAINT place_pkey PRIMARY KEY (process, ticket);


--
-- Name: process process_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.process
    ADD CONSTRAINT process_pkey PRIMARY KEY (id);


--
-- Name: submission submission_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.submission
    ADD CONSTRAINT submission_pkey PRIMARY KEY (jid);


--
-- Name: token token_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.token
    ADD CONSTRAINT token_pkey PRIMARY KEY (digest);


--
-- Name: uptime uptime_pkey; Type: CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.uptime
    ADD CONSTRAINT uptime_pkey PRIMARY KEY (server_start);


--
-- Name: job_process_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE INDEX job_process_idx ON brine.job USING btree (process) WHERE (process IS NOT NULL);


--
-- Name: job_touched_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE INDEX job_touched_idx ON brine.job USING btree (touched);


--
-- Name: news_call_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE UNIQUE INDEX news_call_idx ON brine.news USING btree (call) WHERE (call IS NOT NULL);


--
-- Name: part_jid_host_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE INDEX part_jid_host_idx ON brine.part USING btree (jid, host);


--
-- Name: part_process_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE INDEX part_process_idx ON brine.part USING btree (process) WHERE (process IS NOT NULL);


--
-- Name: place_host_id_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE INDEX place_host_id_idx ON brine.place USING btree (host, id);


--
-- Name: place_host_idx; Type: INDEX; Schema: brine; Owner: -
--

CREATE UNIQUE INDEX place_host_idx ON brine.place USING btree (host) WHERE holds;


--
-- Name: entry entry_jid_fkey; Type: FK CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.entry
    ADD CONSTRAINT entry_jid_fkey FOREIGN KEY (jid) REFERENCES brine.job(jid) ON DELETE CASCADE;


--
-- Name: part part_jid_fkey; Type: FK CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.part
    ADD CONSTRAINT part_jid_fkey FOREIGN KEY (jid) REFERENCES brine.submission(jid);


--
-- Name: part part_process_fkey; Type: FK CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.part
    ADD CONSTRAINT part_process_fkey FOREIGN KEY (process) REFERENCES brine.process(id) ON DELETE SET NULL;


--
-- Name: place place_process_fkey; Type: FK CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.place
    ADD CONSTRAINT place_process_fkey FOREIGN KEY (process) REFERENCES brine.process(id) ON DELETE CASCADE;


--
-- Name: submission submission_jid_fkey; Type: FK CONSTRAINT; Schema: brine; Owner: -
--

ALTER TABLE ONLY brine.submission
    ADD CONSTRAINT submission_jid_fkey FOREIGN KEY (jid) REFERENCES brine.job(jid);


--
-- PostgreSQL database dump complete
--


