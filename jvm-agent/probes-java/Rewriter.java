package jvmbpf.probes;

import java.util.Arrays;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Puts probes into a class file. It never loads a class of the application's. */
final class Rewriter {
  private Rewriter() {}

  /** Each of {@code methods} is a name and a descriptor, and gets the key at its index. */
  static byte[] rewrite(byte[] original, Class<?> probe, String[] methods, int[] keys) {
    // ASM refuses class files newer than itself, although it copies what it doesn't know.
    int version = (original[4] & 255) << 24 | (original[5] & 255) << 16 | (original[7] & 255);
    byte[] bytes = original.clone();
    bytes[7] = (byte) Math.min(version & 255, Opcodes.V17);
    ClassReader reader = new ClassReader(bytes);
    int[] locals = countLocals(reader, methods);
    String probeName = probe.getName().replace('.', '/');

    ClassWriter writer = new ClassWriter(reader, 0);
    reader.accept(
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public void visit(
              int lowered, int access, String name, String signature, String base, String[] faces) {
            super.visit(version, access, name, signature, base, faces);
          }

          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] exceptions) {
            MethodVisitor out = super.visitMethod(access, name, descriptor, signature, exceptions);
            int index = indexOf(methods, name, descriptor);
            if (index < 0) return out;
            boolean hasFrames = (version & 255) >= Opcodes.V1_6;
            return new TimedMethod(out, probeName, keys[index], locals[index], hasFrames);
          }
        },
        ClassReader.EXPAND_FRAMES);
    return writer.toByteArray();
  }

  private static int indexOf(String[] methods, String name, String descriptor) {
    return Arrays.asList(methods).indexOf(name.concat(descriptor));
  }

  private static int[] countLocals(ClassReader reader, String[] methods) {
    int[] locals = new int[methods.length];
    reader.accept(
        new ClassVisitor(Opcodes.ASM9) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] exceptions) {
            int index = indexOf(methods, name, descriptor);
            if (index < 0) return null;
            return new MethodVisitor(Opcodes.ASM9) {
              @Override
              public void visitMaxs(int maxStack, int maxLocals) {
                locals[index] = maxLocals;
              }
            };
          }
        },
        ClassReader.SKIP_DEBUG | ClassReader.SKIP_FRAMES);
    return locals;
  }
}
