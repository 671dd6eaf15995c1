use std::time::Duration;

use brine_session::{Queue, Ticket, Turn};
use rustix::process::Signal;
use tokio::time::timeout;

use crate::other::Other;
use crate::samples::AWKWARD;
use crate::site::Site;

on_both! {
    first_come_first_served_across_tasks_and_processes,
    a_job_goes_on_with_its_free_hosts_and_is_told_who_has_the_other,
    giving_up_leaves_the_line,
    killed_holders_and_waiters_are_passed_over,
    suspended_holders_and_waiters_are_passed_over,
    release_hands_the_host_on_for_good,
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { timeout(Duration::from_secs(120), work).await }).expect("it never happened")
}

pub async fn ticket(queue: &dyn Queue, job: &str) -> Ticket {
    queue.join(job, &["web".to_owned()]).await.unwrap().remove(0)
}

pub async fn turn(ticket: Ticket) -> Turn {
    ticket.turn(|_| {}).await.unwrap()
}

/// Each line as `host: holder waiter...`.
pub async fn lines(queue: &dyn Queue) -> Vec<String> {
    let sessions = queue.list().await.unwrap().into_iter();
    sessions
        .map(|line| {
            line.waiting.iter().fold(format!("{}: {}", line.host, line.holder.job), |text, next| text + " " + &next.job)
        })
        .collect()
}

fn first_come_first_served_across_tasks_and_processes(site: &Site) {
    let (queue, second_queue) = (&*site.queue(), &*site.queue());
    block_on(async {
        let first = turn(ticket(queue, "a").await).await;
        let mut other = Other::playing("holder", site);
        let (third, fourth) = (ticket(second_queue, "b").await, ticket(queue, "c").await);
        assert_eq!(lines(queue).await, ["web: a other b c"]);

        drop(first);
        assert_eq!(lines(queue).await, ["web: other b c"]);
        other.dismiss();
        let third = turn(third).await;
        assert_eq!(lines(queue).await, ["web: b c"]);
        drop(third);
        drop(turn(fourth).await);
        queue.flush().await.unwrap();
        assert_eq!(lines(second_queue).await, [""; 0]);
    });
}

fn a_job_goes_on_with_its_free_hosts_and_is_told_who_has_the_other(site: &Site) {
    let (queue, mut other) = (site.queue(), Other::playing("holder", site));
    block_on(async {
        let mut tickets = queue.join("mine", &["web".to_owned(), AWKWARD.to_owned()]).await.unwrap();
        let _free = tickets.remove(1).turn(|holder| panic!("waiting for {holder}")).await.unwrap();
        assert_eq!(lines(&*queue).await, [&format!("{AWKWARD}: mine"), "web: other mine"]);

        let (pid, mut told) = (other.pid(), Vec::new());
        let waiting = tickets.remove(0).turn(|holder| {
            assert!(holder.since.elapsed().unwrap() < Duration::from_secs(600));
            told.push((holder.master.clone(), holder.pid, holder.job.clone()));
            other.dismiss();
        });
        let _web = waiting.await.unwrap();
        assert_eq!(told, [("master".to_owned(), pid, "other".to_owned())]);
    });
}

fn giving_up_leaves_the_line(site: &Site) {
    let queue = &*site.queue();
    block_on(async {
        let _held = turn(ticket(queue, "a").await).await;
        assert!(timeout(Duration::from_millis(10), turn(ticket(queue, "b").await)).await.is_err());
        let closed = site.queue();
        let orphan = ticket(&*closed, "c").await;
        drop(closed);
        assert!(orphan.turn(|_| {}).await.is_err());
        assert_eq!(lines(queue).await, ["web: a"]);
    });
}

fn killed_holders_and_waiters_are_passed_over(site: &Site) {
    let (holder, waiter) = (Other::playing("holder", site), Other::playing("holder", site));
    let queue = &*site.queue();
    block_on(async {
        let mine = ticket(queue, "mine").await;
        drop(waiter);
        holder.signal(Signal::KILL);
        let _turn = turn(mine).await;
        assert_eq!(lines(queue).await, ["web: mine"]);
    });
}

fn suspended_holders_and_waiters_are_passed_over(site: &Site) {
    let others = [Other::playing("holder", site), Other::playing("holder", site)];
    let queue = &*site.queue();
    block_on(async {
        let mine = ticket(queue, "mine").await;
        others.iter().for_each(|other| other.signal(Signal::STOP));
        let _turn = turn(mine).await;
        assert_eq!(lines(queue).await, ["web: mine"]);
    });
}

fn release_hands_the_host_on_for_good(site: &Site) {
    let (stuck, waiting, admin) = (&*site.queue(), &*site.queue(), site.queue());
    block_on(async {
        let old = turn(ticket(stuck, "a").await).await;
        let next = ticket(waiting, "b").await;
        assert_eq!(admin.release("web").await.unwrap().unwrap().job, "a");
        assert_eq!(admin.release("db").await.unwrap(), None);
        let _turn = turn(next).await;
        assert_eq!(lines(stuck).await, ["web: b"]);
        drop(old);
        assert_eq!(lines(stuck).await, ["web: b"]);
    });
}
