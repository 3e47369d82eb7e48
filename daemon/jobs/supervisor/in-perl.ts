// The supervisor for Linux hosts that have Perl, as nearly all do. Node cannot make the system calls that it needs,
// and takes seven times as long to start. protocol.ts says what it does.
//
// Each keeper is a child subreaper: the kernel makes it the parent of whatever its rank orphans. So a rank's
// descendants are exactly the processes below its keeper, whatever they do to their session or environment.

const GENERIC_CALLS = [167, 261, 24, 221, 59, 57, 63, 64];

/** prctl, prlimit64, dup3, execve, pipe2, close, read and write, by Node's name for the processor. */
export const SYSTEM_CALLS: Partial<Record<string, readonly number[]>> = {
  x64: [157, 302, 292, 59, 293, 3, 0, 1],
  arm64: GENERIC_CALLS,
  riscv64: GENERIC_CALLS,
  loong64: GENERIC_CALLS,
  ppc64: [171, 325, 316, 11, 317, 6, 3, 4],
  s390x: [172, 334, 326, 11, 325, 6, 3, 4],
};

/** It loads no module that has to be found or compiled, so the constants are written out. */
const PRELUDE = String.raw`
use strict;
my ($PRCTL, $PRLIMIT, $DUP3, $EXECVE, $PIPE2, $CLOSE, $READ, $WRITE) = map { $_ + 0 } @ARGV;
my ($PR_SET_PDEATHSIG, $PR_SET_CHILD_SUBREAPER, $RLIMIT_NOFILE, $WNOHANG, $ENOEXEC) = (1, 36, 7, 1, 8);
my ($AF_UNIX, $SOCK_STREAM, $MSG_DONTWAIT, $SIGHUP, $SIGKILL, $SIGCONT, $O_CLOEXEC) = (1, 1, 64, 1, 9, 18, 0x80000);
my ($token, $address, $open_files, @directories);
my $supervisor = $$;

# A forked process shares the position in an open file, so each keeper opens this anew.
my $uptime;
sub open_clock { open($uptime, '<', '/proc/uptime') or exit $! }

sub now_ms {
  sysseek($uptime, 0, 0);
  sysread($uptime, my $text, 64);
  return $text * 1000;
}
`;

const PROCESSES = String.raw`
sub children_by_parent {
  my %children;
  opendir(my $proc, '/proc');
  for my $pid (grep { /^\d/ } readdir $proc) {
    sysopen(my $file, "/proc/$pid/stat", 0) or next;
    sysread($file, my $stat, 256);
    # The command's name comes first, in brackets, and may hold anything.
    push @{ $children{$1} }, $pid if $stat =~ /.*\) . (\d+)/s;
  }
  return \%children;
}

# The descendants of the given processes, parents before their children. It takes them out of the table.
sub below {
  my ($children, @queue) = @_;
  my @found;
  while (@queue) {
    my $next = delete $children->{shift @queue} or next;
    push @found, @$next;
    push @queue, @$next;
  }
  return @found;
}

# Stops the processes that $choose picks from the table of children, and looks again until none has forked meanwhile.
# The rounds are bounded because another user's process cannot be stopped.
sub freeze {
  my ($choose) = @_;
  my (%seen, @frozen);
  for (1 .. 20) {
    my @new = grep { !$seen{$_}++ } $choose->(children_by_parent()) or last;
    kill 'STOP', @new;
    push @frozen, @new;
  }
  return @frozen;
}

# Children go first: the kernel continues a stopped process group that loses its parent.
sub destroy { kill 'KILL', reverse freeze(@_) }
`;

const KEEPER = String.raw`
sub dial {
  my ($id, $channel) = @_;
  my $socket;
  socket($socket, $AF_UNIX, $SOCK_STREAM, 0) && connect($socket, pack('S', $AF_UNIX) . $address) or exit $!;
  syswrite($socket, "$token $id $channel\n");
  return $socket;
}

# After a fork, each page that either process writes to is copied, which is most of a task's cost. So a keeper uses
# plain descriptors and not Perl's handles, and splits an order once and does not pass it around.
my (@order, @rank_descriptors);
my $bytes = "\0" x 16;

sub make_pipe { syscall($PIPE2, $bytes, $O_CLOEXEC) == 0 ? unpack('i2', $bytes) : () }

# Forks the rank. Returns its pid, or else 0 and the report that says why it did not start.
sub fork_rank {
  my ($stop_ms, undef, $ignores_sigpipe, $cwd, $file, $count) = @order[0 .. 5];
  my $argv = pack('p*', @order[6 .. 5 + $count], undef);
  my $envp = pack('p*', @order[6 + $count .. $#order - 1], undef);
  my ($verdict, $complaint) = make_pipe() or return (0, 'failed ' . ($! + 0));
  my $keeper = $$;
  my $pid = fork;
  if (defined $pid && !$pid) {
    my $report = 'held';
    # Checked after the fork, so a process that passes is one that the supervisor finds when the lease ends.
    if ($stop_ms > 1e15 || now_ms() < $stop_ms) {
      # The keeper and the supervisor may be killed together, and then nobody else is left to kill the rank.
      syscall($PRCTL, $PR_SET_PDEATHSIG, $SIGKILL, 0, 0, 0);
      exit if getppid != $keeper;
      setpgrp(0, 0);
      syscall($DUP3, $rank_descriptors[$_], $_, 0) for 0 .. $#rank_descriptors;
      syscall($PRLIMIT, 0, $RLIMIT_NOFILE, $open_files, 0) if $open_files;
      $SIG{PIPE} = 'IGNORE' if $ignores_sigpipe;
      if (chdir $cwd) {
        syscall($EXECVE, $file, $argv, $envp);
        # A script without a first line that names its interpreter is for sh.
        my @script = ('/bin/sh', $file, @order[7 .. 5 + $count]);
        syscall($EXECVE, $script[0], pack('p*', @script, undef), $envp) if $! == $ENOEXEC;
      }
      $report = 'failed ' . ($! + 0);
    }
    syscall($WRITE, $complaint, $report, length $report);
    exit;
  }
  my $errno = $! + 0;
  syscall($CLOSE, $complaint);
  my $length;
  1 while ($length = syscall($READ, $verdict, $bytes, 16)) < 0;
  syscall($CLOSE, $verdict);
  return (0, "failed $errno") if !$pid;
  return $pid if $length == 0;
  waitpid($pid, 0);
  return (0, substr($bytes, 0, $length));
}

sub keep {
  my ($id, $input, $input_path, $has_socket) = @_;
  $0 = 'radix-keeper';
  $SIG{CHLD} = 'DEFAULT';
  # Nobody would keep the lease without the supervisor.
  my $keeper = $$;
  $SIG{HUP} = sub {
    return if getppid == $supervisor || $$ != $keeper;
    destroy(sub { below(@_, $$) });
    exit;
  };
  syscall($PRCTL, $PR_SET_PDEATHSIG, $SIGHUP, 0, 0, 0);
  syscall($PRCTL, $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  open(STDIN, '<', '/dev/null');
  open($_, '>', '/dev/null') for *STDOUT, *STDERR;
  open_clock();
  my $socket = $has_socket && dial($id, 'socket');
  my $control = dial($id, 'control');
  my ($out, $err, $out_end, $err_end);
  while (my $length = <$control>) {
    read($control, my $order, $length) == $length or last;
    @order = split /\0/, $order, -1;
    # The pipes have stayed open until now, so that the daemon could open them at its leisure.
    syscall($CLOSE, $_) for grep { $_ } $out, $err;
    ($out, $out_end) = make_pipe();
    ($err, $err_end) = make_pipe();
    my $merges = $order[1];
    @rank_descriptors = ($input ? fileno $input : 0, $out_end, $merges ? $out_end : $err_end, $socket ? fileno $socket : ());
    my ($pid, $report) = $out && $err ? fork_rank() : (0, 'failed ' . ($! + 0));
    if (!$pid) {
      syscall($CLOSE, $_) for grep { $_ } $out_end, $err_end;
      syswrite($control, "$report\n");
      next;
    }
    close $_ for grep { $_ } $input, $socket;
    my $folder = "/proc/$keeper/fd";
    syswrite($control, "started $pid $pid $keeper $input_path $folder/$out " . ($merges ? '-' : "$folder/$err") . "\n");
    1 until waitpid(-1, 0) == $pid;
    $report = "exited $?\n";
    if (waitpid(-1, $WNOHANG) >= 0) {
      syswrite($control, $report);
      $report = '';
      1 while waitpid(-1, 0) > 0;
    }
    # Asked while this process still has the writing ends, a pipe is readable only if it holds something.
    my $pipes = '';
    vec($pipes, $_, 1) = 1 for $out, $err;
    my $unread = select($pipes, undef, undef, 0) ? 1 : 0;
    syscall($CLOSE, $_) for $out_end, $err_end;
    syswrite($control, $report . "empty $unread\n");
  }
  exit;
}
`;

const SUPERVISOR = String.raw`
my (%pid_of, %id_of, %input_of, %suspended, %adopted);
my ($stop_ms, $kill_ms, $lapsed, $expired) = (9**9**9, 9**9**9);
my ($looked_ms, $spared_ms) = (0, 0);
my ($orders, $reports) = ('', "ready\n");
# What the orders that were read together ask for, so that they share their searches of /proc.
my (%toggled, %to_kill, %to_end, @to_signal);

# The next lease may come before a turn has seen this one end. So a SIGCONT that is held back counts as a lapse, and
# that lease makes up for it.
sub may_continue {
  return 1 if now_ms() < $stop_ms;
  $lapsed = 1;
  return 0;
}

sub make_keeper {
  my ($id, $has_input, $has_socket) = @_;
  my $input;
  my $pid = !$has_input || pipe($input, $input_of{$id}) ? fork : undef;
  return $reports .= "ended $id " . ($! + 0) . "\n" if !defined $pid;
  if (!$pid) {
    my $input_path = $has_input ? "/proc/$supervisor/fd/" . fileno $input_of{$id} : '-';
    %input_of = ();
    keep($id, $input, $input_path, $has_socket);
  }
  ($pid_of{$id}, $id_of{$pid}) = ($pid, $id);
}

my %obey = (
  setup => sub {
    ($token, $address, @directories) = ($_[0], map { pack('H*', $_) } $_[1], split /,/, $_[2]);
    syscall($PRLIMIT, 0, $RLIMIT_NOFILE, 0, my $limits = pack('Q2', 0, 0));
    my (undef, $hard) = unpack('Q2', $limits);
    $open_files = pack('Q2', $_[3], $hard) if $_[3] && $_[3] < $hard;
  },
  adopt => sub { $adopted{ pack('H*', $_[0]) } = 1 },
  disown => sub { delete $adopted{ pack('H*', $_[0]) } },
  lease => sub { ($stop_ms, $kill_ms, $expired) = @_ },
  keeper => \&make_keeper,
  'end-input' => sub { delete $input_of{$_[0]} },
  signal => sub { kill $_[2], -$_[1] if $pid_of{$_[0]} && ($_[2] != $SIGCONT || may_continue()) },
  'signal-others' => sub { push @to_signal, [@_] },
  suspend => sub { $toggled{$_[0]} = $suspended{$_[0]} = 1 },
  resume => sub { $toggled{$_[0]} = 1; delete $suspended{$_[0]} },
  kill => sub { $to_kill{$_[0]} = 1 },
  end => sub { $to_end{$_[0]} ||= 'killed' if $pid_of{$_[0]} },
);

sub keepers { grep { $_ } @pid_of{@_} }

sub report_end {
  my ($id, $cause) = @_;
  delete $id_of{ delete $pid_of{$id} };
  delete $suspended{$id};
  $reports .= "ended $id $cause\n";
}

sub reap {
  while ((my $pid = waitpid(-1, $WNOHANG)) > 0) {
    my $id = delete $id_of{$pid} // next;
    if ($?) { delete $pid_of{$id}; $to_end{$id} ||= $? & 127 ? 'killed' : $? >> 8 }
    else { delete $to_end{$id}; report_end($id, 0) }
  }
}

sub keep_lease {
  my $now_ms = now_ms();
  # If this process has stood still, so may all others have, and the daemon gets its time to be back in touch.
  $spared_ms = $now_ms + $kill_ms - $stop_ms if $now_ms - $looked_ms > 1500 && $now_ms >= $stop_ms;
  $looked_ms = $now_ms;
  if ($now_ms < $stop_ms) {
    $toggled{$_} = 1 for $lapsed ? keys %pid_of : ();
    return $lapsed = 0;
  }
  $lapsed = 1;
  # At every turn, because something else may continue the ranks.
  freeze(sub { below(@_, values %pid_of) }) if %pid_of;
  return if $now_ms < $kill_ms || $now_ms < $spared_ms || $expired++;
  my $children = children_by_parent();
  $to_end{$_} ||= 'lease' for grep { $children->{ $pid_of{$_} } } keys %pid_of;
}

sub carry_out {
  if (%to_end) {
    # All but the other keepers and their ranks, since a keeper that was killed has left its rank to this process.
    destroy(sub {
      my ($children) = @_;
      $children->{$$} = [grep { !$id_of{$_} || $to_end{ $id_of{$_} } } @{ $children->{$$} }];
      below($children, $$);
    });
    report_end($_, $to_end{$_}) for keys %to_end;
  }
  my @killed = keepers(keys %to_kill);
  destroy(sub { below(@_, @killed) }) if @killed;
  my $children = @to_signal && children_by_parent();
  for (@to_signal) {
    my ($id, $group, $signal) = @$_;
    kill $signal, grep { getpgrp($_) != $group } below($children, keepers($id));
  }
  my @paused = keepers(grep { $suspended{$_} } keys %toggled);
  freeze(sub { below(@_, @paused) }) if @paused;
  if (my @resumed = $lapsed ? () : keepers(grep { !$suspended{$_} } keys %toggled)) {
    my @stopped = below(children_by_parent(), @resumed);
    # The search takes time, in which this process may itself have been stopped.
    kill 'CONT', reverse @stopped if may_continue();
  }
  (%toggled, %to_kill, %to_end, @to_signal) = ();
}

# The wait is short under a lease, because it does not count time for which the machine is suspended.
sub wait_seconds {
  return undef if !%pid_of && $reports eq '';
  my $left_ms = $stop_ms - now_ms();
  return $left_ms > 1e12 ? 1 : $left_ms > 0 && $left_ms < 100 ? $left_ms / 1000 : 0.1;
}

sub remove_tree {
  my ($path) = @_;
  return unlink $path if -l $path || !-d _;
  chmod 0700, $path;
  opendir(my $folder, $path) or return;
  my @names = grep { !/^\.\.?\z/ } readdir $folder;
  closedir $folder;
  remove_tree("$path/$_") for @names;
  rmdir $path;
}

$0 = 'radix-supervisor';
# A scheduler signals every process of a job. Unlike ignoring a signal, handling it is not inherited by the ranks.
$SIG{$_} = sub {} for qw(HUP QUIT ALRM PIPE XCPU CHLD CONT);
$SIG{$_} = sub { $reports .= "signalled $_[0]\n" } for qw(INT TERM USR1 USR2);
$SIG{FPE} = 'DEFAULT';
# Takes descriptor 3, so that nothing that a rank is to inherit has it.
open(my $reserved, '<', '/dev/null');
open_clock();
# In a PID namespace that has another's /proc, the pids there would name the wrong processes.
readlink('/proc/self') == $$ or exit 1;
length pack('p', undef) == 8 && syscall($PRCTL, $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 or exit 1;

while (1) {
  # A daemon that is stopped reads nothing, and must not block this process.
  substr($reports, 0, send(STDOUT, $reports, $MSG_DONTWAIT) // 0, '') if $reports ne '';
  my ($readable, $writable) = ("\x01", $reports eq '' ? undef : "\x02");
  if (select($readable, $writable, undef, wait_seconds()) > 0 && vec($readable, 0, 1)) {
    sysread(STDIN, $orders, 1 << 20, length $orders) or last;
    for (split /\n/, substr($orders, 0, rindex($orders, "\n") + 1, '')) {
      my ($verb, @words) = split ' ';
      $obey{$verb}->(@words);
    }
  }
  reap();
  keep_lease();
  carry_out();
}

# A process that has been killed may still finish a write, so the files go once all are dead, or after a second.
for (1 .. 200) {
  destroy(sub { below(@_, $$) }) if $_ % 20 == 1 && waitpid(-1, $WNOHANG) >= 0;
  my $pid;
  1 while ($pid = waitpid(-1, $WNOHANG)) > 0;
  last if $pid < 0;
  select(undef, undef, undef, 0.005);
}
remove_tree($_) for grep { lstat $_ and -O _ } @directories, keys %adopted;
`;

/** Its arguments are the processor's `SYSTEM_CALLS`. */
export const PERL_SUPERVISOR = PRELUDE + PROCESSES + KEEPER + SUPERVISOR;
