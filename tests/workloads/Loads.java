import java.util.Random;
import java.util.zip.Deflater;

/** Warms up, prints "ready", and then computes and compresses by turns, for ever. */
public class Loads {
    static final byte[] text = new byte[1 << 16];
    static final byte[] packed = new byte[1 << 17];
    static volatile int sink;

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static void compress() {
        Deflater deflater = new Deflater();
        deflater.setInput(text);
        deflater.finish();
        deflater.deflate(packed);
        deflater.end();
    }

    static void repeat(long milliseconds) {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end;) {
            sink = fib(28);
            compress();
        }
    }

    public static void main(String[] arguments) {
        new Random(1).nextBytes(text);
        repeat(1000);
        System.out.println("ready");
        repeat(3600000);
    }
}
