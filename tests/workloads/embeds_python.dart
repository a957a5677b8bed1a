// Usage: LIBPYTHON SCRIPT. Runs the script in this thread, with the address of a Dart callback as
// its variable `address`. Keep it valid for Dart 2.17.
import 'dart:ffi';

typedef Text = Pointer<Uint8>;

final process = DynamicLibrary.process();
final calloc = process.lookupFunction<Text Function(IntPtr, IntPtr), Text Function(int, int)>(
  'calloc',
);
final dlopen = process.lookupFunction<IntPtr Function(Text, Int32), int Function(Text, int)>(
  'dlopen',
);

Text cString(String text) =>
    calloc(text.length + 1, 1)..asTypedList(text.length).setAll(0, text.codeUnits);

@pragma('vm:never-inline')
int dartFib(int n) => n < 2 ? n : dartFib(n - 1) + dartFib(n - 2);

@pragma('vm:never-inline')
int calledBack(int n) => dartFib(n) + 1;

@pragma('vm:never-inline')
int runPython(DynamicLibrary python, String code) =>
    python.lookupFunction<Int32 Function(Text), int Function(Text)>('PyRun_SimpleString')(
      cString(code),
    ) +
    1;

@pragma('vm:never-inline')
void main(List<String> arguments) {
  const nowAndGlobal = 0x102; // Python's extension modules need the library's symbols.
  dlopen(cString(arguments[0]), nowAndGlobal);

  final python = DynamicLibrary.open(arguments[0]);
  final address = Pointer.fromFunction<Int32 Function(Int32)>(calledBack, 0).address;

  python.lookupFunction<Void Function(), void Function()>('Py_Initialize')();
  runPython(python, 'address = $address\n${arguments[1]}');
}
