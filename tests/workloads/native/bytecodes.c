// Reads and replaces bytecode, as another agent would.
#include <jvmti.h>

JNIEXPORT jbyteArray JNICALL Java_workloads_Timed_bytecodesOf(JNIEnv* env, jclass timed,
                                                              jobject method) {
  (void)timed;
  static jvmtiEnv* jvmti;
  JavaVM* java = NULL;
  (*env)->GetJavaVM(env, &java);
  if (!jvmti && (*java)->GetEnv(java, (void**)&jvmti, JVMTI_VERSION_1_1) != JNI_OK) return NULL;
  const jvmtiCapabilities wanted = {.can_get_bytecodes = 1};
  jint size = 0;
  unsigned char* bytes = NULL;
  if ((*jvmti)->AddCapabilities(jvmti, &wanted) != JVMTI_ERROR_NONE ||
      (*jvmti)->GetBytecodes(jvmti, (*env)->FromReflectedMethod(env, method), &size, &bytes) !=
          JVMTI_ERROR_NONE) {
    return NULL;
  }
  jbyteArray array = (*env)->NewByteArray(env, size);
  if (array) (*env)->SetByteArrayRegion(env, array, 0, size, (const jbyte*)bytes);
  (*jvmti)->Deallocate(jvmti, bytes);
  return array;
}

JNIEXPORT jint JNICALL Java_workloads_StressedCode_redefineClass(JNIEnv* env, jclass caller,
                                                                 jclass type, jbyteArray bytes) {
  (void)caller;
  static jvmtiEnv* jvmti;
  JavaVM* java = NULL;
  (*env)->GetJavaVM(env, &java);
  if (!jvmti) {
    if ((*java)->GetEnv(java, (void**)&jvmti, JVMTI_VERSION_1_1) != JNI_OK) return -1;
    const jvmtiCapabilities wanted = {.can_redefine_classes = 1};
    (*jvmti)->AddCapabilities(jvmti, &wanted);
  }
  jbyte* copy = (*env)->GetByteArrayElements(env, bytes, NULL);
  const jvmtiClassDefinition definition = {type, (*env)->GetArrayLength(env, bytes),
                                           (const unsigned char*)copy};
  const jvmtiError error = (*jvmti)->RedefineClasses(jvmti, 1, &definition);
  (*env)->ReleaseByteArrayElements(env, bytes, copy, JNI_ABORT);
  return (jint)error;
}
