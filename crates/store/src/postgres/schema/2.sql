---- How long jobs are kept ----

-- Each master says how long it keeps jobs, and the longest time holds for all. `master` is its id and its data folder.
CREATE TABLE brine.retention (master text PRIMARY KEY, seconds float8 NOT NULL, until timestamptz NOT NULL);

-- The masters that have used this database get a week to say theirs.
INSERT INTO brine.retention
SELECT 'upgrade', extract(epoch FROM interval '100 years'), now() + interval '7 days' WHERE EXISTS (SELECT FROM brine.job);

-- A master's word lasts as long as the jobs that it has run would. Without an age, this returns null.
CREATE FUNCTION brine.longest_kept(me text, age_seconds float8) RETURNS float8 LANGUAGE plpgsql STRICT AS $$
BEGIN
    INSERT INTO brine.retention VALUES (me, age_seconds, now() + make_interval(secs => age_seconds))
    ON CONFLICT (master) DO UPDATE SET seconds = excluded.seconds, until = excluded.until;
    DELETE FROM brine.retention
    WHERE master IN (SELECT master FROM brine.retention WHERE until < now() FOR UPDATE SKIP LOCKED);
    RETURN (SELECT max(seconds) FROM brine.retention);
END $$;

---- Jobs that a caller waits for ----

CREATE FUNCTION brine.submit_claimed(
    new_jid text, this_call bigint, hosts bytea[], submitted bytea, beginning bytea, ending bytea, me bigint
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text := brine.submit(new_jid, NULL, this_call, hosts, submitted, beginning, ending);
BEGIN
    IF answer = 'accepted' THEN
        UPDATE brine.part SET process = me, times_claimed = 1 WHERE jid = new_jid AND times_claimed = 0;
    END IF;
    RETURN answer;
END $$;
