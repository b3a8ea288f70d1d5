package jvmbpf.probes;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Keeps the time of entry in a new last local, and hands it to the probe at every way out. */
final class TimedMethod extends MethodVisitor {
  private final String probe;
  private final int key;
  private final int startLocal;
  private final boolean hasFrames;
  private final Label body = new Label();
  private boolean hasLine;
  private final Label entry = new Label();

  TimedMethod(MethodVisitor out, String probe, int key, int startLocal, boolean hasFrames) {
    super(Opcodes.ASM9, out);
    this.probe = probe;
    this.key = key;
    this.startLocal = startLocal;
    this.hasFrames = hasFrames;
  }

  @Override
  public void visitCode() {
    super.visitCode();
    super.visitLabel(entry);
    super.visitMethodInsn(Opcodes.INVOKESTATIC, probe, "enter", "()J", false);
    super.visitVarInsn(Opcodes.LSTORE, startLocal);
    super.visitLabel(body);
  }

  @Override
  public void visitLineNumber(int line, Label start) {
    super.visitLineNumber(line, hasLine ? start : entry);
    hasLine = true;
  }

  @Override
  public void visitInsn(int opcode) {
    if (opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN) callProbe("exit");
    super.visitInsn(opcode);
  }

  // To compute frames afresh, ASM would have to load classes.
  @Override
  public void visitFrame(int type, int localCount, Object[] locals, int stackCount, Object[] stack) {
    List<Object> all = new ArrayList<>();
    int slots = 0;
    for (int i = 0; i < localCount; i++) {
      all.add(locals[i]);
      slots += Opcodes.LONG.equals(locals[i]) || Opcodes.DOUBLE.equals(locals[i]) ? 2 : 1;
    }
    for (; slots < startLocal; slots++) all.add(Opcodes.TOP);
    all.add(Opcodes.LONG);
    super.visitFrame(Opcodes.F_NEW, all.size(), all.toArray(), stackCount, stack);
  }

  // Declared last, the handler comes after the method's own.
  @Override
  public void visitMaxs(int maxStack, int maxLocals) {
    Label handler = new Label();
    super.visitLabel(handler);
    super.visitTryCatchBlock(body, handler, handler, null);
    if (hasFrames) visitFrame(Opcodes.F_NEW, 0, null, 1, new Object[] {"java/lang/Throwable"});
    callProbe("exitByException");
    super.visitInsn(Opcodes.ATHROW);
    super.visitMaxs(Math.max(maxStack, 1) + 3, startLocal + 2);
  }

  private void callProbe(String name) {
    super.visitVarInsn(Opcodes.LLOAD, startLocal);
    super.visitLdcInsn(key);
    super.visitMethodInsn(Opcodes.INVOKESTATIC, probe, name, "(JI)V", false);
  }
}
