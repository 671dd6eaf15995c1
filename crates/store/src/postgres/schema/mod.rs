//! The tables are created on first use, and brought up to date under a lock.

use sqlx::{Connection, Executor, PgConnection, Row};

use super::database::Trouble;

/// The schema's version is how many of these have run. One that has been released never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

const UNDEFINED_TABLE: &str = "42P01";

/// An administrator may have made the empty schema, for a role that could not.
const GROUNDWORK: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '1min';
    SELECT pg_advisory_xact_lock(x'6272696e'::int, 0);
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'brine') THEN CREATE SCHEMA brine; END IF;
    END $$;
    CREATE TABLE IF NOT EXISTS brine.schema (version int NOT NULL);
    INSERT INTO brine.schema SELECT 0 WHERE NOT EXISTS (SELECT FROM brine.schema)";

pub async fn ensure(connection: &mut PgConnection) -> Result<(), Trouble> {
    // Each statement that follows a lock has to see what was committed while it waited.
    connection.execute("SET default_transaction_isolation = 'read committed'").await?;
    if missing(connection).await?.is_empty() {
        return Ok(());
    }
    let mut transaction = connection.begin().await?;
    transaction.execute(GROUNDWORK).await?;
    for &migration in missing(&mut transaction).await? {
        transaction.execute(migration).await?;
        transaction.execute("UPDATE brine.schema SET version = version + 1").await?;
    }
    Ok(transaction.commit().await?)
}

async fn missing(connection: &mut PgConnection) -> Result<&'static [&'static str], Trouble> {
    let version: i32 = match connection.fetch_one("SELECT version FROM brine.schema").await {
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == UNDEFINED_TABLE) => 0,
        row => row?.try_get(0)?,
    };
    let known = MIGRATIONS.len();
    let newer = || format!("its schema has version {version}, which needs a newer brine; this one knows {known}");
    MIGRATIONS.get(version as usize..).ok_or_else(|| Trouble::Refused(newer()))
}
