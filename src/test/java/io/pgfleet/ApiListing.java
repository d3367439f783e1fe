package io.pgfleet;

import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.ClassUtils;

/**
 * The types and members that another program can name, each with the traits that it can rely on.
 * Every trait is a promise, so a later build is compatible if it has at least the same ones.
 */
record ApiListing(SortedMap<String, Set<String>> entries) {
  static final Path RELEASED = Path.of("src/test/resources/released-api.txt");

  private static final String SEPARATOR = " | ";
  private static final String CONCRETE = "concrete";

  static ApiListing read(Path file) throws IOException {
    SortedMap<String, Set<String>> entries = new TreeMap<>();
    for (String line : Files.readAllLines(file)) {
      int end = line.indexOf(SEPARATOR);
      entries.put(
          line.substring(0, end), Set.of(line.substring(end + SEPARATOR.length()).split(" ")));
    }
    return new ApiListing(entries);
  }

  void write(Path file) throws IOException {
    Files.write(
        file,
        entries.entrySet().stream()
            .map(entry -> entry.getKey() + SEPARATOR + String.join(" ", entry.getValue()))
            .toList());
  }

  static ApiListing of(Collection<Class<?>> types) {
    ApiListing listing = new ApiListing(new TreeMap<>());
    types.stream().filter(ApiListing::isOffered).forEach(listing::addType);
    return listing;
  }

  boolean hasType(String className) {
    return entries.containsKey(shorten(className));
  }

  /** What a program that was built against this listing would miss in a later one. */
  List<String> breaksIn(ApiListing later) {
    List<String> breaks = new ArrayList<>();
    entries.forEach(
        (name, traits) -> {
          Set<String> now = later.entries.get(name);
          if (now == null) {
            breaks.add(name + " is gone");
          } else {
            traits.stream()
                .filter(trait -> !now.contains(trait))
                .forEach(trait -> breaks.add(name + " is no longer " + trait));
          }
        });
    later.entries.forEach(
        (name, traits) -> {
          if (name.contains("(")
              && !traits.contains(CONCRETE)
              && !entries.containsKey(name)
              && entries.containsKey(name.substring(0, name.indexOf('#')))) {
            breaks.add(name + " is a new abstract method");
          }
        });
    return breaks;
  }

  static boolean isInternal(String packageName) {
    return List.of(packageName.split("\\.")).contains("internal");
  }

  private static boolean isOffered(Class<?> type) {
    return isVisible(type.getModifiers())
        && !isInternal(type.getPackageName())
        && (type.getEnclosingClass() == null || isOffered(type.getEnclosingClass()));
  }

  private static boolean isVisible(int modifiers) {
    return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
  }

  private void addType(Class<?> type) {
    String name = shorten(type.getName());
    int modifiers = type.getModifiers();
    boolean extensible = !Modifier.isFinal(modifiers) && !type.isSealed() && !type.isEnum();
    Set<String> traits =
        traits(modifiers, Map.of("extensible", extensible, CONCRETE, isConcrete(type)));
    traits.remove("instance");
    traits.add(type.isInterface() ? "interface" : "class");
    List<Class<?>> lineage = new ArrayList<>(List.of(type));
    lineage.addAll(ClassUtils.getAllSuperclasses(type));
    lineage.addAll(ClassUtils.getAllInterfaces(type));
    lineage.stream()
        .skip(1)
        .filter(ApiListing::isOffered)
        // Beyond Enum and Record, what the JDK puts above them is not ours to promise.
        .filter(parent -> parent != Object.class && !(type.isEnum() && isAboveEnum(parent)))
        .forEach(parent -> traits.add("is:" + shorten(parent.getName())));
    entries.put(name, traits);

    Stream.of(type.getDeclaredConstructors()).forEach(member -> addMember(name, member, false));
    // Inherited members count as the type's own, so that one may move to a parent.
    for (Class<?> owner : lineage) {
      if (owner.getName().startsWith("io.pgfleet.")) {
        Stream.<Member>concat(
                Stream.of(owner.getDeclaredFields()), Stream.of(owner.getDeclaredMethods()))
            .filter(member -> !isObjectMethod(member))
            .forEach(member -> addMember(name, member, extensible));
      }
    }
    Stream.of(type.getMethods())
        .filter(method -> Modifier.isAbstract(method.getModifiers()) && !isObjectMethod(method))
        .forEach(method -> addMember(name, method, extensible));
  }

  private static boolean isConcrete(Class<?> type) {
    return !Modifier.isAbstract(type.getModifiers()) && !type.isEnum();
  }

  private static boolean isAboveEnum(Class<?> parent) {
    return parent.isInterface() && parent.isAssignableFrom(Enum.class);
  }

  /** Every type has these, whether or not it overrides them. */
  private static boolean isObjectMethod(Member member) {
    return member instanceof Method method
        && Set.of("toString()", "hashCode()", "equals(Object)")
            .contains(method.getName() + parameters(method));
  }

  private void addMember(String type, Member member, boolean extensible) {
    int modifiers = member.getModifiers();
    if (!isVisible(modifiers) || member.isSynthetic()) {
      return;
    }
    boolean open = !Modifier.isFinal(modifiers);
    String name = type + "#" + member.getName();
    if (member instanceof Field field) {
      entries.putIfAbsent(
          name + ": " + nameOf(field.getGenericType()),
          traits(modifiers, Map.of("writable", open)));
    } else if (member instanceof Method method) {
      boolean overridable = extensible && open && !Modifier.isStatic(modifiers);
      boolean concrete = !Modifier.isAbstract(modifiers) || method.getDeclaringClass().isEnum();
      entries.putIfAbsent(
          name + parameters(method) + ": " + nameOf(method.getGenericReturnType()),
          traits(modifiers, Map.of("overridable", overridable, CONCRETE, concrete)));
    } else if (member instanceof Constructor<?> constructor) {
      entries.put(
          type + "#new" + parameters(constructor), traits(modifiers, Map.of(CONCRETE, true)));
    }
  }

  private static Set<String> traits(int modifiers, Map<String, Boolean> others) {
    Set<String> traits = new TreeSet<>(others.keySet());
    traits.removeIf(trait -> !others.get(trait));
    traits.add(Modifier.isStatic(modifiers) ? "static" : "instance");
    if (Modifier.isPublic(modifiers)) {
      traits.add("public");
    }
    return traits;
  }

  private static String parameters(Executable executable) {
    return Stream.of(executable.getGenericParameterTypes())
        .map(ApiListing::nameOf)
        .collect(Collectors.joining(", ", "(", ")"));
  }

  private static String nameOf(Type type) {
    return shorten(type.getTypeName());
  }

  private static String shorten(String name) {
    return name.replaceAll("io\\.pgfleet\\.|java\\.(lang|util)\\.(?=[A-Z])", "");
  }
}
