use super::{assert_saved_any_way, fold, quietly};

const ONE_STACK_SIX_WAYS: &str = r#"Opened log file 'c:\mill.log'
0:000> kc
 # Call Site
00 mill!Stone::operator()
01 mill!turn
02 plugin
03 0x0
0:000> k
Child-SP          RetAddr           Call Site
000000a1`0000f100 00007ff6`00001010 mill!Stone::operator()+0x14
WARNING: Stack unwind information not available. Following frames may be wrong.
(Inline Function) --------`-------- mill!turn+0x2 [d:\my [old] src\turn.cpp @ 7]
000000a1`0000f200 00007ff6`00001020 plugin+0x2850 [No function listed.]
000000a1`0000f300 00000000`00000000 0x00007ff6`00001020
0:000> kb
ChildEBP RetAddr  Args to Child
0012f100 00401010 00000001 00000002 00000003 mill!Stone::operator()+0x14 (FPO: [Non-Fpo]) (CONV: thiscall)
0012f110 00401010 00000001 00000002 00000003 mill!turn

0012f200 00401020 00000001 00000002 00000003 plugin+0x2850
0012f300 00000000 00000001 00000002 00000003 0x12e
0:000> ~*kv

.  0  Id: 28.2c Suspend: 1 Teb: 000000a1`00008000 Unfrozen "wheel"
 # Child-SP          RetAddr           : Args to Child : Call Site
00 000000a1`0000f100 00007ff6`00001010 : 00000000`00000001 00000000`00000002 : mill!Stone::operator()+0x14 (TrapFrame @ ffffd001`00001000)
01 (Inline Function) --------`-------- : --------`-------- --------`-------- : mill!turn+0x2
02 000000a1`0000f200 00007ff6`00001020 : 00000000`00000001 00000000`00000002 : plugin+0x2850
03 000000a1`0000f300 00000000`00000000 : 00000000`00000001 00000000`00000002 : 0x1
0:000> kpn
 # Child-SP          RetAddr           Call Site
00 000000a1`0000f100 00007ff6`00001010 mill!Stone::operator()(void (*)(int) f = 0x00000000`00000000, char * s = 0x1 "a+b (c")+0x14 [a.cpp @ 4]
01 000000a1`0000f110 00007ff6`00001010 mill!turn(void)+0x2
02 000000a1`0000f200 00007ff6`00001020 plugin+0x2850
03 000000a1`0000f300 00000000`00000000 0x1
0:000> kPf
 #   Memory  Child-SP          RetAddr           Call Site
00           000000a1`0000f100 00007ff6`00001010 mill!Stone::operator()(
			int n = 0n3, 
			void * p = 0x00000000`00000000)+0x14 [a.cpp @ 4]
01        10 000000a1`0000f110 00007ff6`00001010 mill!turn+0x2
02         8 000000a1`0000f200 00007ff6`00001020 plugin+0x2850
03       100 000000a1`0000f300 00000000`00000000 0x1
0:000> dps esp
0012f100  00401010 mill!turn+0x2
"#;

#[test]
fn one_stack_is_one_line_whatever_printed_it() {
    let expected = "Process (40);?!?;plugin!?;mill!turn;mill!Stone::operator() 6\n";
    assert_saved_any_way("", ONE_STACK_SIX_WAYS, expected);
    assert_eq!(quietly("", ONE_STACK_SIX_WAYS.replace('\n', "\n    ")), expected);
    let threads = quietly("--group-by thread --thread 44 --addresses", ONE_STACK_SIX_WAYS);
    assert_eq!(threads, "wheel (44);?!0x1;plugin!0x2850;mill!turn;mill!Stone::operator() 1\n");
}

#[test]
fn a_listing_needs_no_header() {
    let log = "0:000> bp m!a \"kc; g\"\n0:000> g\n\nm!a\nplugin\nm!b\n\nm!a\nm!b\n";
    assert_eq!(quietly("", log), "m!b;m!a 1\nm!b;plugin!?;m!a 1\n");
}

#[test]
fn odd_names_are_kept_whole() {
    let log = "Call Site\nntdll! ?? ::FNODOBFM::`string'\nmy-lib.v2!operator new\nm!operator!=\n\
               m!ILT+15(_f)\nLib_ni!N.T.M(IntPtr, System.Object ByRef)";
    let expected = "Lib_ni!N.T.M(IntPtr, System.Object ByRef);m!ILT+15(_f);m!operator!=;\
                    my-lib.v2!operator new;ntdll! ?? ::FNODOBFM::`string' 1\n";
    assert_eq!(quietly("", log), expected);
}

#[test]
fn later_text_is_no_frame() {
    let log = "Call Site\nm!a\nm!b\nBreakpoint 0 hit\nm!c:\n00401000 cc  int 3\nsee m!d for more\n\
               ChildEBP RetAddr\n0012f100 00401010 m!e+0x1\nm!f:\n00401000 8b4508ab mov eax,m!g\n\
               # Call Site\n00 m!h\n00 m!i\n01 m!j\n0:000> x m!k*\n00401000 m!k (void)\n";
    assert_eq!(quietly("", log), "m!b;m!a 1\nm!e 1\nm!h 1\nm!j;m!i 1\n");
}

#[test]
fn managed_stacks_of_several_threads_merge() {
    let thread = |id: u32| {
        format!(
            "OS Thread Id: {id:#x} (3)\n        Child SP               IP Call Site\n\
             000000A10000{id:04X} 00007ff600001000 [HelperMethodFrame: 000000a10000{id:04x}] Sys.Wait(Int32)\n\
             000000A10000F200                  [GCFrame: 000000a10000f200]\n\
             000000A10000F300 00007FF600002000 Mill.dll!Mill.Turn() + 27 [/src/Mill.cs @ 9]\n"
        )
    };
    let (log, stack) = (
        thread(44) + &thread(48),
        "Mill.dll!Mill.Turn();[GCFrame];[HelperMethodFrame] Sys.Wait(Int32)",
    );
    assert_eq!(quietly("", &log), format!("{stack} 2\n"));
    assert_eq!(quietly("--thread 48", &log), format!("{stack} 1\n"));
}

#[test]
fn kernel_threads_get_their_process() {
    let log = "0: kd> !process 0 7\nPROCESS ffffe00100001000\n    SessionId: 1  Cid: 0028    Peb: 0\n    Image: mill.exe\n\
               THREAD ffffe00100002000  Cid 0028.002c  Teb: 0 RUNNING on processor 2\n\
               Child-SP          RetAddr           Call Site\nffffd001`00001000 fffff801`00001000 nt!KiSwap+0x7\n\
               THREAD ffffe00100003000  Cid 0050.0054  Teb: 0 WAIT: (UserRequest)\n\
               Owning Process            ffffe00100004000       Image:         oven.exe\n\
               Child-SP          RetAddr           Call Site\nffffd001`00001000 fffff801`00001000 nt!KiWait+0x7\n";
    let expected =
        "mill.exe (40);Thread (44);CPU 2;nt!KiSwap 1\noven.exe (80);Thread (84);nt!KiWait 1\n";
    assert_eq!(quietly("--group-by pid,thread,cpu", log), expected);
}

#[test]
fn what_a_log_lacks_is_said() {
    fold("", "# Call Site\n00 m!a\n...\n09 m!b\n").says("cut out");
    fold("", "Call Site\nm!a\nDuplicate callstacks: 3 (windbg thread #s follow):\n").says("~*k");
    assert_eq!(fold("", "0:000> lm\n").says("no stacks").text(), "");
    let damaged = "ChildEBP RetAddr\n0012f100 00401010 m!a\n0012f110\n0012f120 00401010 m!c\n";
    assert_eq!(fold("", damaged).exits(3).says("line 3").text(), "m!c;?!?;m!a 1\n");
}

#[test]
fn the_writer_repeats_stacks_within_reason() {
    let listing = "Call Site\nm!leaf\n_!root\n";
    assert_eq!(quietly("--to kc", "root;m!leaf 2\n"), format!("{listing}{listing}Call Site\n"));
    fold("--to kc", "root;m!leaf 1000000000\n").fails("--to wt");
}
